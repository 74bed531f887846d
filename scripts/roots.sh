# shellcheck shell=bash
# Folders of Debian packages apart from the system's own, for other releases and processors.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

this_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# apt_source deb|deb-src RELEASE: a line of sources.list, for the mirror that this system uses.
apt_source() {
  local mirror
  # shellcheck disable=SC2016 # The variable is apt's.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  if [[ -z $mirror ]]; then
    echo "apt knows no mirror of Debian. This needs Debian, after 'apt-get update'." >&2
    return 1
  fi
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main"
}

# mmdebstrap ignores how this system's apt reaches its mirror, so that is passed on.
apt_settings() {
  apt-config dump --no-empty Acquire::{http,https,Check-Valid-Until,Check-Date} | tr '\n' ' '
  echo 'Acquire::Languages "none";'
}

# unpack_root FOLDER RELEASE ARCHITECTURE PACKAGES...: their files only, which needs no privilege.
unpack_root() {
  local folder=$1 source packages="${*:4}"
  [[ $(cat "$folder.packages" 2>/dev/null) != "$packages" ]] || return 0
  source=$(apt_source deb "$2")
  echo "Unpacking Debian $2 for $3 into $folder" >&2
  rm -rf "$folder" && mkdir -p "$folder"
  mmdebstrap --quiet --mode=chrootless --variant=extract --architectures="$3" \
    --aptopt="$(apt_settings)" --include="$packages" "$2" "$folder" "$source"
  echo "$packages" >"$folder.packages"
}

# install_root FOLDER RELEASE PACKAGES...: a system to chroot into. One that exists is added to.
install_root() {
  local folder=$1 source
  if [[ ! -x $folder/usr/bin/apt-get ]]; then
    source=$(apt_source deb "$2")
    echo "Installing Debian $2 into $folder" >&2
    mkdir -p "$(dirname "$folder")"
    as_root mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
      --aptopt="$(apt_settings)" --include="${*:3}" "$2" "$folder" "$source"
  elif ! dpkg-query --admindir="$folder/var/lib/dpkg" -s "${@:3}" &>/dev/null; then
    as_root chroot "$folder" apt-get update -qq
    as_root chroot "$folder" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq -y --no-install-recommends "${@:3}" >/dev/null
  fi
}

# fetch_sources FOLDER SOURCE_PACKAGES...: unpacks each that FOLDER lacks, as FOLDER/NAME.
fetch_sources() {
  local folder=$1 name
  local apt=(apt-get -qq -o Dir::Etc::sourcelist="$folder/sources.list" -o Dir::Etc::sourceparts=/dev/null
    -o Dir::State::lists="$folder/apt" -o Dir::Cache="$folder/apt" -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$folder/apt/partial"
  for name in "${@:2}"; do
    [[ ! -d $folder/$name ]] || continue
    apt_source deb-src "$(this_release)" >"$folder/sources.list"
    "${apt[@]}" update
    (cd "$folder" && "${apt[@]}" source --only-source --download-only "$name" >/dev/null &&
      dpkg-source -q --no-check -x "$name"_*.dsc "$name")
  done
}
