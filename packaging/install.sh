#!/bin/sh
# Installs or upgrades Paddock: fetches this machine's archive, verifies it, and puts the binary in place.
#
#   PADDOCK_INSTALL_DIR   Where the binary goes. The default is ~/.local/bin.
#   PADDOCK_RELEASE_URL   The folder that holds the release's files, such as a mirror.

# The shell reads to the closing brace before it runs any of this, so a download that was cut short does nothing.
{
set -eu

# packaging/release fills this in.
published_at=''

main() {
  [ $# = 0 ] || fail "this script takes no arguments. Set PADDOCK_INSTALL_DIR or PADDOCK_RELEASE_URL instead."
  url=${PADDOCK_RELEASE_URL:-$published_at}
  url=${url%/}
  case $url in
    https://* | http://*) ;;
    '') fail "this copy of the script belongs to no release. Set PADDOCK_RELEASE_URL to the address of one." ;;
    *) fail "PADDOCK_RELEASE_URL must start with https:// or http://, and is $url." ;;
  esac
  for tool in uname mkdir mktemp sha256sum tar gzip chmod mv rm; do
    has "$tool" || fail "$tool is missing. Install it, and try again."
  done
  has curl || has wget || fail "curl and wget are both missing. Install one, and try again."
  case "$(uname -s) $(uname -m)" in
    'Linux x86_64') archive=paddock-linux-x86_64.tar.gz ;;
    'Linux aarch64' | 'Linux arm64') archive=paddock-linux-aarch64.tar.gz ;;
    *) fail "Paddock runs on Linux on x86-64 or arm64, and this is $(uname -s) on $(uname -m)." ;;
  esac

  folder=${PADDOCK_INSTALL_DIR:-${HOME:?set HOME or PADDOCK_INSTALL_DIR}/.local/bin}
  case $folder in
    /*) ;;
    *) folder=$PWD/$folder ;;
  esac
  [ ! -d "$folder/paddock" ] || fail "$folder/paddock is a folder. Move it, or set PADDOCK_INSTALL_DIR."
  # Working beside the destination makes the last step a rename, which running sessions survive.
  if ! mkdir -p "$folder" || ! work=$(mktemp -d "$folder/.paddock.XXXXXX"); then
    fail "cannot write to $folder. Set PADDOCK_INSTALL_DIR to a folder of yours."
  fi
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM

  fetch SHA256SUMS
  fetch "$archive"
  verify "$archive"
  tar -xzOf "$work/$archive" paddock/bin/paddock > "$work/paddock" || fail "cannot unpack $archive."
  chmod 755 "$work/paddock"
  version=$("$work/paddock" --version) ||
    fail "the binary does not run here. It needs glibc, and a folder from which programs may run."
  mv -f "$work/paddock" "$folder/paddock"

  echo "Installed $version as $folder/paddock."
  case :$PATH: in
    *:"$folder":*) echo "Run \`paddock doctor\` to check this machine." ;;
    *) echo "Add $folder to your PATH. Then run \`paddock doctor\` to check this machine." ;;
  esac
}

fail() {
  printf 'Paddock was not installed: %s\n' "$1" >&2
  exit 1
}

has() {
  command -v "$1" > /dev/null
}

fetch() {
  if has curl; then
    curl --fail --silent --show-error --location --proto-redir "=https,${url%%:*}" --retry 2 \
      --output "$work/$1" "$url/$1"
  else
    wget -q -O "$work/$1" "$url/$1"
  fi || fail "cannot fetch $url/$1."
}

verify() {
  expected=''
  while read -r sum name || [ -n "$sum" ]; do
    [ "$name" != "$1" ] || expected=$sum
  done < "$work/SHA256SUMS"
  [ -n "$expected" ] || fail "$url/SHA256SUMS does not list $1."
  actual=$(sha256sum < "$work/$1")
  actual=${actual%% *}
  [ "$actual" = "$expected" ] ||
    fail "the checksum of $1 is $actual, but the release lists $expected. The file is damaged or was replaced."
}

main "$@"
}
