#!/bin/sh
# A spawned worker for protocol_tests.rs, run through a link: it says what the file beside the link holds, and stays.
echo $$ >>"$0.pids"
cat "$0.bytes" >&0
exec sleep 600
