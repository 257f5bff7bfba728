#!/bin/sh
# Pushes the folder `phone` with adb, runs the binary in it, and pulls what it writes into `outputs`. It needs no root.
#
# Usage: ./run.sh [-s SERIAL] [--any-soc] [PROMPT, for a language model]
# Exit status: 0 it ran; 1 the runner failed; 2 a wrong command, or the wrong phone.
# shellcheck disable=SC1003,SC2016
set -eu

# The SoC's names, the first of which is the usual one.
socs=''
abi=''
# For the phone's shell.
command=''
# How many files the runner writes, and their size in all, or 0 if that is not known.
output_files=0
output_bytes=0
takes_prompt=no
prompt=''
note=''

remote=/data/local/tmp/hexforge-bundle

fail() {
  printf 'run.sh: %s\n' "$2" >&2
  exit "$1"
}

property() {
  adb shell getprop "$1" </dev/null | tr -cd '[:print:]'
}

check_soc() {
  found=$(property ro.soc.model | tr '[:lower:]' '[:upper:]')
  for soc in $socs; do
    case $found in *"$soc"*) return ;; esac
  done
  fail 2 "this is for ${socs%% *}, but the phone's SoC is ${found:-unknown}; --any-soc tries all the same"
}

any_soc=no
prompted=no
while [ $# -gt 0 ]; do
  case $1 in
    -s)
      [ $# -gt 1 ] || fail 2 "-s needs a serial: see adb devices"
      export ANDROID_SERIAL="$2"
      shift
      ;;
    --any-soc) any_soc=yes ;;
    -h | --help)
      sed -n '2,5s/^# \{0,1\}//p' "$0"
      exit
      ;;
    *)
      [ "$takes_prompt $prompted" = "yes no" ] || fail 2 "unexpected argument '$1': see --help"
      prompt=$1
      prompted=yes
      ;;
  esac
  shift
done

CDPATH='' cd -- "$(dirname -- "$0")"
command -v adb >/dev/null || fail 2 "adb is not installed"
adb get-state >/dev/null || fail 2 "attach a phone and allow USB debugging; with several, choose one with -s SERIAL"
found=$(property ro.product.cpu.abi)
[ "$found" = "$abi" ] || fail 2 "this is for $abi, but the phone is ${found:-of an unknown ABI}: see hexforge bundle --abi"
[ "$any_soc" = yes ] || check_soc
[ -z "$note" ] || printf 'run.sh: %s\n' "$note" >&2

rm -rf outputs
adb shell "rm -rf $remote" </dev/null || fail 2 "cannot clear $remote on the phone"
adb push phone "$remote" >&2 || fail 2 "cannot push to $remote: is the phone full?"
if [ "$takes_prompt" = yes ]; then
  printf '%s' "$prompt" | adb shell "cat >$remote/prompt.txt" || fail 2 "cannot push the prompt"
fi
# Without ADSP_LIBRARY_PATH, the Hexagon cannot find its skel library.
adb shell "cd $remote && chmod 755 ./* && mkdir outputs && export LD_LIBRARY_PATH=. ADSP_LIBRARY_PATH=. && $command" \
  </dev/null || fail 1 "the runner exited with status $?; hexforge explain reads its log, and that of adb logcat -d"
adb pull "$remote/outputs" outputs >&2 || fail 1 "cannot pull $remote/outputs"

# ExecuTorch's runner exits with 0 even if it wrote nothing.
files=$(($(find outputs -type f \( -name '*.raw' -o -name outputs.txt \) -size +0 | wc -l)))
bytes=$(($(find outputs -type f -name '*.raw' -exec cat {} + | wc -c)))
[ "$files" -ge "$output_files" ] || fail 1 "the runner wrote $files of $output_files outputs"
[ "$output_bytes" -eq 0 ] || [ "$bytes" -eq "$output_bytes" ] ||
  fail 1 "the outputs have $bytes bytes, not $output_bytes"
printf 'run.sh: the outputs are in %s/outputs\n' "$PWD" >&2
