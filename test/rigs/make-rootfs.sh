#!/bin/sh
# Writes the tarball $1: Debian with this machine's Node and npm. The test engine has no registry to pull from.
set -eu
tarball=$1
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

sources=/etc/apt/sources.list.d/debian.sources
[ -f "$sources" ] || sources=/etc/apt/sources.list
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
mmdebstrap --quiet --variant=apt --include=git,ca-certificates,procps "$suite" "$root" "$sources"

cp "$(readlink -f "$(command -v node)")" "$root/usr/local/bin/node"
mkdir -p "$root/usr/local/lib/node_modules"
cp -r "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$root/usr/local/lib/node_modules/npm"
ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"

mkdir -p "$(dirname "$tarball")"
tar -C "$root" -cf "$tarball.partial" .
mv "$tarball.partial" "$tarball"
