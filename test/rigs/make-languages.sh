#!/bin/sh
# Writes the tarball $1: Debian with Python, PostgreSQL and Go, and no Node. It stands in for the samples' images.
set -eu
tarball=$1
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

sources=/etc/apt/sources.list.d/debian.sources
[ -f "$sources" ] || sources=/etc/apt/sources.list
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
python=python-is-python3,python3-venv,python3-psycopg2,python3-wheel-whl
mmdebstrap --quiet --variant=apt --include="git,$python,postgresql,golang-go" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/lib/*/libLLVM*' "$suite" "$root" "$sources"

# With no index to reach, pip takes its build tools from Debian's wheels, and finds the driver installed.
printf '[global]\nno-index = true\nfind-links = /usr/share/python-wheels\n' > "$root/etc/pip.conf"
mkdir "$root/opt/python"
cp -r "$root"/usr/lib/python3/dist-packages/psycopg2* "$root/opt/python"

cat > "$root/usr/local/bin/start-postgres" <<'END'
#!/bin/sh
set -e
bin=$(echo /usr/lib/postgresql/*/bin)
data=/var/lib/postgresql/data
install -d -o postgres -m 700 $data /var/run/postgresql
echo "$POSTGRES_PASSWORD" > /tmp/password
runuser -u postgres -- $bin/initdb --no-sync --auth=scram-sha-256 --pwfile=/tmp/password $data
exec runuser -u postgres -- $bin/postgres -D $data
END
chmod +x "$root/usr/local/bin/start-postgres"

mkdir -p "$(dirname "$tarball")"
tar -C "$root" -cf "$tarball.partial" .
mv "$tarball.partial" "$tarball"
