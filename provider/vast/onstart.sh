# shellcheck shell=sh disable=SC2016,SC2154
# Run at every start of the container, after a line that sets $api. It returns at once, and writes
# only under $HOME: the sandbox runs it on the developer's own computer.
export HOME="${HOME:-/root}"
touch "$HOME/.no_auto_tmux"

# Logins have neither the container's variables nor the image's PATH.
(
	umask 077
	mkdir -p "$HOME/.snipe" && cd "$HOME/.snipe" || exit
	rm -f vast-key.new
	printf %s "$CONTAINER_API_KEY" >vast-key.new && mv -f vast-key.new vast-key
	quoted=$(printf %s "$PATH" | sed "s/'/'\\\\''/g")
	printf "export PATH='%s':\"\$PATH\"\n" "$quoted" >image-path
)
# bash reads only the first of these that exists. An environment that .bashrc has activated stays first on the PATH.
hook='[ -n "$CONDA_PREFIX$VIRTUAL_ENV" ] || [ ! -r "$HOME/.snipe/image-path" ] || . "$HOME/.snipe/image-path"'
touch "$HOME/.profile"
for profile in "$HOME/.bash_profile" "$HOME/.bash_login" "$HOME/.profile"; do
	if [ -f "$profile" ] && ! grep -qF "$hook" "$profile"; then
		printf '\n%s\n' "$hook" >>"$profile"
	fi
done

# printf is built in, so the key is in no process's arguments. Not every image has curl.
stop_instance() {
	url="$api/api/v0/instances/$CONTAINER_ID/"
	body='{"state":"stopped"}'
	if command -v curl; then
		printf 'header = "Authorization: Bearer %s"\n' "$CONTAINER_API_KEY" |
			curl -q -K - -s -m 30 -X PUT -H 'Content-Type: application/json' -d "$body" "$url"
	else
		printf %s "$CONTAINER_API_KEY" |
			python3 -c 'import sys, urllib.request as u; u.urlopen(u.Request(sys.argv[1], sys.argv[2].encode(), {"Authorization": "Bearer " + sys.stdin.read(), "Content-Type": "application/json"}, method="PUT"), timeout=30)' "$url" "$body"
	fi
}

# The market has no shutdown timer. A stop that works ends this guard with the container,
# so a guard that lives on asks again, for an hour.
guard() {
	sleep 1500 || return
	tries=0
	while [ ! -e "$HOME/.snipe/on-boot" ] && [ "$tries" -lt 60 ]; do
		stop_instance
		tries=$((tries + 1))
		sleep 60
	done
}

if [ -e "$HOME/.snipe/on-boot" ]; then
	sh "$HOME/.snipe/on-boot" </dev/null >/dev/null 2>&1 &
else
	(trap '' HUP && exec </dev/null >/dev/null 2>&1 && guard) &
fi
