# shellcheck shell=bash disable=SC2034
# What scripts/package does its own way on macOS, where V8 is always static.

tar_options=(--uid 0 --gid 0 --numeric-owner --no-xattrs)
npm_platform='"os": ["darwin"]'
# Otherwise tar adds a "._" file beside each file.
export COPYFILE_DISABLE=1

own_libraries() { :; }

# Strips the copy in the folder $1, and checks that it needs only the system's libraries.
make_portable() {
  strip "$1/bin/codecell"
  # Apple silicon runs no program whose signature is stale.
  codesign --force --sign - "$1/bin/codecell"
  ! otool -L "$1/bin/codecell" | sed 1d | grep -vE '^[[:space:]]*(/usr/lib|/System/Library)/' >&2 ||
    fail "the binary needs libraries that are not the system's."
}

# Prints the wheel's tag for the binary in the folder $1, by the oldest macOS that it runs on.
wheel_platform() {
  local major minor
  IFS=. read -r major minor _ < <(otool -l "$1/bin/codecell" |
    awk '$1 == "cmd" { command = $2 } $1 == "minos" || (command == "LC_VERSION_MIN_MACOSX" && $1 == "version") { print $2 }') ||
    fail "the binary names no version of macOS."
  # From macOS 11 on, installers know only whole versions.
  if [ "$major" -ge 11 ] && [ "$minor" -gt 0 ]; then
    major=$((major + 1)) minor=0
  fi
  echo "macosx_${major}_${minor}_$(uname -m)"
}
