#!/bin/sh
set -eu
rm -f cache/prices.json
echo "emptied the price cache"
