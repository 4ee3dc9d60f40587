#!/bin/sh
exec "$1" read "$(dirname "$0")/data/in.txt"
