#!/bin/sh
# Stands in for CARLA's script. Like that one, it runs the engine as its child, and waits.
cd "$(dirname "$0")/../.." || exit
"${STAND_IN_PYTHON:-python3}" -m tests.carla.stand_in "$@"
exit $?
