#!/bin/sh
set -eu
case "$#:${1-}:${2-}" in
2:*:us-east-1) echo "error: us-east-1 takes no new deployments" >&2 && exit 1 ;;
2:staging:* | 2:production:*) echo "REGION=$2" >"$1.env" ;;
*) echo "usage: ./deploy.sh staging|production REGION" >&2 && exit 2 ;;
esac
echo "deployed $1 to $2"
