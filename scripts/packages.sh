# shellcheck shell=bash disable=SC2034
# The Debian packages that each job needs.

build_packages=(
  g++ cmake ninja-build pkgconf libabsl-dev libboost-program-options-dev libfmt-dev libisal-dev
  libjs-dygraphs liblz4-dev libpcap-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
  libevent-dev libibverbs-dev libbz2-dev liblzma-dev
)
plugin_packages=(libglib2.0-dev libwireshark-dev libwiretap-dev)
test_packages=(
  doctest-dev librapidcheck-dev clang lld libclang-rt-dev clang-format clang-tidy shellcheck flake8
  clang-tools mypy lua-check git
  python3-pytest python3-pytest-xdist python3-scapy python3-jsonschema python3-selenium
  tshark tcpdump chromium chromium-driver graphviz iproute2 lz4 zstd bzip2 xz-utils
  python3-yaml cmark-gfm groff-base
)
bench_packages=(python3 time tshark isal zstd)
packaging_packages=(dpkg-dev file)

# The tarballs. They link the static_sources, which are built from Debian's sources, and hold the
# licences of the linked_packages.
portable_packages=(dpkg-dev make nasm flex bison)
cross_packages=(g++-aarch64-linux-gnu mmdebstrap)
mapfile -t library_packages < <(printf '%s\n' "${build_packages[@]}" | grep -e '-dev$')
static_sources=(libisal libpcap)
linked_packages=(
  "${library_packages[@]/libboost-program-options-dev/libboost1.74-dev}" libjs-dygraphs libc6-dev
  libstdc++6 libnl-3-dev
)

install_missing() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing${as_root[*]:+, with sudo}: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null </dev/null
}
