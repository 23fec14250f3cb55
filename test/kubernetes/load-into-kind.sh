#!/bin/sh
# load-into-kind.sh NAME:TAG FOLDER ENTRYPOINT: makes an image of the folder, and loads it into kind's cluster.
set -eu
tar -C "$2" -c . | docker import --change "ENTRYPOINT [\"$3\"]" --change 'USER 1000:1000' - "$1"
kind load docker-image "$1"
