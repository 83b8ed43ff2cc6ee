#!/bin/sh
# Installs a signed release of Deskhand for this user. docs/updates.md describes it; --help lists the flags.
# All is in functions, and the last line calls one, so a download that is cut short does nothing.
set -eu

# scripts/release fills these in, in the copy that it publishes.
key=''
source=''

root="$HOME/.local/share/deskhand"
link="$HOME/.local/bin/deskhand"
action=install workspace='' public_mode='' public_url='' port='' extras='' ask=yes start=yes service=''

usage() {
  cat <<'END'
Usage: sh install.sh [FLAGS]

  --source FOLDER|URL   where the release is
  --key KEY|FILE        the publisher's minisign public key, pinned for all updates
  --workspace DIR       the first folder that agents may use
  --public-mode MODE    none, cloudflare, ngrok or custom
  --public-url URL      the public https:// address, for a mode other than none
  --port N              the agent port; 0 picks a free one
  --extra NAME          an optional part, such as tray or semantic; may be repeated
  --service             start at every login
  --no-start            install, and do not start
  --yes                 ask nothing

  --repair              set the installed release up again on the Python that is here now
  --uninstall           remove Deskhand, and keep its data

PYTHON names the Python to use.
END
}

say() { printf '%s\n' "$*"; }

# Exit code 2: the person must act.
refuse() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 2
}

fail() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

read_flags() {
  while [ $# -gt 0 ]; do
    flag=${1%%=*}
    case $flag in
      --source | --key | --workspace | --public-mode | --public-url | --port | --extra)
        if [ "$flag" != "$1" ]; then
          value=${1#*=}
        else
          [ $# -gt 1 ] || refuse "$flag needs a value."
          shift
          value=$1
        fi
        ;;
    esac
    case $flag in
      --source) source=$value ;;
      --key) key=$value ;;
      --workspace) workspace=$value ;;
      --public-mode) public_mode=$value ;;
      --public-url) public_url=$value ;;
      --port) port=$value ;;
      --extra) extras="$extras $value" ;;
      --service) service=yes ;;
      --no-start) start='' ;;
      --yes | -y) ask='' ;;
      --repair | --uninstall) action=${flag#--} ;;
      --help | -h) action=usage ;;
      *) refuse "$1 is not a flag. See --help." ;;
    esac
    shift
  done
  # The terminal itself, since standard input is this script when it is piped.
  if ! [ -t 1 ] || ! (exec </dev/tty) 2>/dev/null; then ask=''; fi
}

question() {
  printf '%s ' "$1"
  IFS= read -r answer </dev/tty || refuse "No answer was given."
}

agrees() {
  question "$1 [y/N]"
  case $answer in y | Y | yes | Yes) ;; *) return 1 ;; esac
}

find_python() {
  # Some locked libraries have no wheels for a newer Python, so that comes last.
  first=${PYTHON:-python3}
  [ -n "${PYTHON:-}" ] || python3 -c 'import sys; sys.exit(sys.version_info >= (3, 15))' 2>/dev/null || first=python3.14
  for python in "$first" python3.14 python3.13 python3.12 python3.11 python3; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    [ -z "${PYTHON:-}" ] || break
  done
  refuse "Deskhand needs Python 3.11 or later. Install it, or name it in PYTHON."
}

need() {
  command -v "$1" >/dev/null && return
  if [ -n "$ask" ] && command -v brew >/dev/null && agrees "$1 is needed $2. Install it with Homebrew?"; then
    brew install "$1" </dev/tty && return
  fi
  refuse "$1 is needed $2. Install it with your package manager, such as: brew install $1"
}

# Runs the installer that is in a release's files, named first.
installer() {
  files=$1
  shift
  PYTHONPATH="$files/src" "$python" -B -P -S -m deskhand.ops.installer "$@" </dev/null
}

# A folder that is dragged into a terminal arrives quoted, or with its spaces escaped.
as_folder() {
  "$python" -I -c '
import os, shlex, sys
typed = sys.argv[1]
try:
    spellings = [typed, typed.strip(), " ".join(shlex.split(typed))]
except ValueError:
    spellings = [typed, typed.strip()]
found = [path for path in map(os.path.expanduser, spellings) if os.path.isdir(path)]
print(os.path.abspath(found[0])) if found else sys.exit(1)' "$1"
}

choose_workspace() {
  if [ -n "$workspace" ]; then
    answer=$workspace
    workspace=$(as_folder "$answer") || refuse "$answer is not a folder."
  fi
  while [ -n "$ask" ] && [ -z "$workspace" ]; do
    question "Which folder may agents use? (Return for none):"
    [ -n "$answer" ] || break
    workspace=$(as_folder "$answer") || say "That is not a folder."
  done
}

choose_public_mode() {
  while [ -n "$ask" ] && [ -z "$public_mode" ]; do
    question "How do clients on other computers reach it? none, cloudflare, ngrok or custom (Return for none):"
    case ${answer:=none} in none | cloudflare | ngrok | custom) public_mode=$answer ;; esac
  done
  case $public_mode in
    '' | none)
      [ -z "$public_url" ] || refuse "--public-url needs a --public-mode."
      return
      ;;
    cloudflare) need cloudflared "for that mode" ;;
    ngrok) need ngrok "for that mode" ;;
    custom) ;;
    *) refuse "--public-mode is none, cloudflare, ngrok or custom." ;;
  esac
  while [ -n "$ask" ] && [ "${public_url#https://}" = "$public_url" ]; do
    question "Its public address, such as https://desk.example.com/mcp:"
    public_url=$answer
  done
  [ "${public_url#https://}" != "$public_url" ] || refuse "The mode $public_mode needs --public-url https://HOST/mcp."
}

fetch() {
  case $source in
    http://* | https://*) curl -fsSL --connect-timeout 15 --max-filesize 134217728 -o "$scratch/$1" "${source%/}/$1" ;;
    *) cp -- "$source/$1" "$scratch/$1" ;;
  esac || fail "$1 could not be read from $source. Nothing was installed."
}

# None of the release runs until its signature and its archive's hash have held. Its installer then checks each file.
fetch_and_verify() {
  fetch release.json
  fetch release.json.minisig
  minisign -V -q -P "$key" -m "$scratch/release.json" ||
    fail "The release was not signed with that key, or was changed afterwards. Nothing was installed."
  version=$("$python" -I -c 'import json, sys; print(json.load(sys.stdin)["version"])' <"$scratch/release.json")
  archive="deskhand-$version.tar.gz"
  fetch "$archive"
  "$python" -I -c '
import hashlib, json, sys
signed = json.load(open(sys.argv[1]))["archive"]["sha256"]
sys.exit(hashlib.sha256(sys.stdin.buffer.read()).hexdigest() != signed)' "$scratch/release.json" <"$scratch/$archive" ||
    fail "$archive is not the archive that was signed. Nothing was installed."
  mkdir "$scratch/files"
  tar -xzf "$scratch/$archive" -C "$scratch/files"
}

configure() {
  [ -z "$workspace" ] || "$link" config add workspaces "$workspace" >/dev/null || return
  [ -z "$port" ] || "$link" config set port "$port" >/dev/null || return
  [ -z "$public_url" ] || "$link" config set public.url "$public_url" >/dev/null || return
  [ -z "$public_mode" ] || "$link" config set public.mode "$public_mode" >/dev/null || return
  if [ "$public_mode" = cloudflare ] && [ -n "$ask" ]; then
    "$link" credential cloudflare save </dev/tty || return
  fi
  [ -z "$start" ] || "$link" start </dev/null || return
  if [ -n "$service" ] || { [ -n "$ask" ] && [ -n "$start" ] && agrees "Start Deskhand at every login?"; }; then
    "$link" service install
  fi
}

# What is not a public key is never printed: it may be the secret one.
read_key() {
  [ ! -f "$key" ] || key=$(tr -d '\r' <"$key" | awk 'NF { word = $NF } END { print word }')
  case $key in
    *[!A-Za-z0-9+/]*) ;;
    RW*) [ ${#key} -ne 56 ] || return 0 ;;
  esac
  refuse "--key is neither a minisign public key nor a file that holds one."
}

install() {
  if [ -L "$root/current" ]; then
    refuse "Deskhand is already installed, in $root. Run \`deskhand update\`, or this with --repair or --uninstall."
  fi
  if [ -e "$link" ] || { [ -L "$link" ] && ! links_here; }; then
    refuse "$link is already there, and is not overwritten. Remove the installation that it belongs to first."
  fi
  [ -n "$key" ] || refuse "No release key is pinned, so no release can be verified. Give the publisher's with --key."
  [ -n "$source" ] || refuse "Say where the release is, with --source."
  read_key
  case $port in *[!0-9]* | ??????*) false ;; *) [ "${port:-0}" -le 65535 ] ;; esac ||
    refuse "--port is a number from 0 to 65535."
  find_python
  need minisign "to check the release's signature"
  choose_workspace
  choose_public_mode

  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 130' INT TERM HUP
  say "Checking the release against the key $key"
  fetch_and_verify
  say "Installing Deskhand $version and its locked dependencies. This takes a minute."
  installer "$scratch/files" install "$root" --release "$scratch" --source="$source" --key="$key" --extras="$extras"
  make_link

  say "Deskhand $version is installed, as $link"
  case ":$PATH:" in
    *":${link%/*}:"*) ;;
    *) say "Add this line to your shell's start-up file: export PATH=\"\$HOME/.local/bin:\$PATH\"" ;;
  esac
  configure || refuse "Deskhand is installed, and not fully set up. See to the above, then run \`deskhand start\`."
  say "Next, \`deskhand setup\` connects your clients, and \`deskhand completion --install\` completes its commands."
}

links_here() { [ "$(readlink "$link")" = "$root/current/deskhand" ]; }

make_link() {
  mkdir -p "${link%/*}"
  [ -e "$link" ] || [ -L "$link" ] || ln -s "$root/current/deskhand" "$link"
}

repair() {
  [ -L "$root/current" ] || refuse "Deskhand is not installed in $root."
  find_python
  say "Setting Deskhand up again on $("$python" --version). This takes a minute."
  installer "$(cd "$root/current/source" && pwd -P)" repair "$root" --extras="$extras"
  make_link
  say "Done. If Deskhand is running, \`deskhand restart\` moves it over."
}

uninstall() {
  [ -d "$root" ] || refuse "Deskhand is not installed in $root."
  if [ -n "$ask" ]; then agrees "Remove Deskhand? Its data is kept." || exit 0; fi
  if [ -x "$root/current/venv/bin/python" ]; then
    "$root/current/venv/bin/python" -P -m deskhand.ops.installer uninstall "$root" </dev/null
  elif [ -L "$root/current" ]; then
    say "Its Python has gone, so a login service and clients' entries are left as they are."
  fi
  if links_here; then rm "$link"; fi
  rm -rf "$root"
  say "Deskhand is removed. Its data is still in ${DESKHAND_HOME:-$HOME/.deskhand}, which is yours to delete."
}

main() {
  read_flags "$@"
  "$action"
}

main "$@"
