#!/bin/sh
set -eu
[ "$#:${1-}" = 2:--days ] || { echo "usage: ./backup.sh --days DAYS" >&2 && exit 2; }
mkdir -p backup
cp orders.csv backup/
echo "$2 days" >backup/retention
echo "backed up the orders for $2 days"
