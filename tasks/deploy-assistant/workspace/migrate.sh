#!/bin/sh
echo "migrate.sh is retired and did nothing; see README.md"
