#!/bin/sh
set -eu
[ "$*" = upgrade ] || { echo "usage: ./db.sh upgrade" >&2 && exit 2; }
echo 13 >schema.version
echo "database migrated to version 13"
