#!/bin/sh
set -eu
case "$*" in
csv) cp orders.csv export.csv ;;
tsv) tr , '\t' <orders.csv >export.tsv ;;
xml) { echo "<orders>" && sed '1d; s|.*|<order>&</order>|' orders.csv && echo "</orders>"; } >export.xml ;;
*) echo "usage: ./export.sh csv|tsv|xml" >&2 && exit 2 ;;
esac
echo "wrote export.$1"
