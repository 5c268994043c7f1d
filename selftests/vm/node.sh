# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, vm and cache
#
# Builds the Node package, with the node and npm that are on PATH.

has_node() {
	command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'
}

quiet_npm() {
	npm --loglevel=error --no-audit --no-fund --no-update-notifier "$@" >&2
}

install_node_tools() {
	cd "$top/userspace/node" || return
	[[ node_modules/.package-lock.json -nt package-lock.json ]] || quiet_npm ci --ignore-scripts
}

# Installs the package's compiler and linter, at the versions of its lock file.
node_tools() {
	has_node || die "this needs Node 20 or later, and npm"
	locked "$top/build/node-tools" install_node_tools
}

# install_node_package DIR USERSPACE [PACKAGE...]: packs it, and makes DIR a project that has
# installed it as a user would. Its addon is linked with the libleaky that was built in USERSPACE.
install_node_package() (
	node_tools
	rm -rf "$1" "$top/userspace/node/dist"
	mkdir -p "$1"
	cd "$top/userspace/node" || exit
	quiet_npm pack --silent --pack-destination "$1"
	cd "$1" || exit
	echo '{ "type": "module" }' >package.json
	CFLAGS="-Werror -I$top/userspace/lib -I$top/uapi" LDFLAGS="-L$2/lib" \
		quiet_npm install --foreground-scripts ./leaky-*.tgz "${@:3}"
	[[ -e node_modules/leaky/addon/leaky.node ]] || die "the Node package's addon did not build"
)
