# shellcheck shell=bash disable=SC2016,SC2034
# What scripts/package does its own way on Linux.

tar_options=(--owner=0 --group=0 --numeric-owner)
npm_platform='"os": ["linux"], "libc": ["glibc"]'

# Prints the paths of the libraries that the binary $1 needs beside it. One with a static V8 needs none.
own_libraries() {
  local binding folder
  binding=$(LC_ALL=C grep -aom1 'libcodecell-v8-[0-9a-f]*\.so' "$1" | sed -n 1p) || return 0
  folder=$(patchelf --print-rpath "$1")
  [ -f "$folder/$binding" ] || fail "$1 needs $folder/$binding, which is not there. Give a binary as Cargo built it on this machine."
  echo "$folder/$binding"
  env -u LD_LIBRARY_PATH ldd "$folder/$binding" | sed -nE 's/.* => (.*) \(0x[0-9a-f]+\)$/\1/p' | sed -E '\#^(/usr)?/lib(64)?/#d'
}

# Strips the copies in the folder $1, and makes them need nothing else but what every system with glibc has.
make_portable() {
  local libraries=$1/libexec/codecell file needed
  strip "$1/bin/codecell"
  if [ -d "$libraries" ]; then
    strip --strip-unneeded "$libraries"/*
    # The engine starts with an empty environment, so the path must be in the file. An RPATH also serves the libraries.
    patchelf --force-rpath --set-rpath '$ORIGIN/../libexec/codecell' "$1/bin/codecell"
  fi
  while read -r file; do
    for needed in $(LC_ALL=C readelf -d "$file" | sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p'); do
      case $needed in
        ld-linux*.so.? | lib[cm].so.6 | libdl.so.2 | libpthread.so.0 | librt.so.1 | libutil.so.1 | libgcc_s.so.1) ;;
        *) [ -f "$libraries/$needed" ] || fail "${file##*/} needs $needed, which is neither bundled nor on every system." ;;
      esac
    done
    ! LC_ALL=C readelf -d "$file" | grep -E 'R(UN)?PATH.*(\[|:)/' >&2 || fail "${file##*/} looks for libraries outside the package."
  done < <(find "$1" -type f)
}

# Prints the wheel's tag for the files in the folder $1, by the newest glibc that one of them needs.
wheel_platform() {
  local minor
  minor=$(LC_ALL=C find "$1" -type f -exec readelf --version-info {} + |
    sed -nE 's/GLIBC_ABI_DT_RELR/GLIBC_2.36/; s/.*Name: GLIBC_2\.([0-9]+).* Version: .*/\1/p' | sort -n | tail -1)
  [ -n "$minor" ] || fail "the binary does not use glibc, and only such builds can be packed."
  echo "manylinux_2_${minor}_$(uname -m)"
}
