# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A web server on loopback that refuses requests beyond a rate, and a crowd of
# clients for it. Both work in the current directory.

site=http://127.0.0.1:8080

# start_nginx PAGES [RATE]: serves that many pages, at up to RATE or 3 a second,
# and lists them in "urls".
start_nginx() {
	local page

	mkdir www
	for ((page = 1; page <= $1; page++)); do
		echo "page $page" >"www/$page"
		echo "$site/$page"
	done >urls
	cat >nginx.conf <<-END
		user root;
		pid nginx.pid;
		events {}
		http {
			client_body_temp_path temp;
			proxy_temp_path temp;
			fastcgi_temp_path temp;
			uwsgi_temp_path temp;
			scgi_temp_path temp;
			log_format brief '\$msec \$status';
			access_log access.log brief;
			limit_req_zone \$binary_remote_addr zone=clients:1m rate=${2:-3}r/s;
			server {
				listen ${site#*//};
				root www;
				limit_req zone=clients burst=1 nodelay;
				limit_req_status 429;
			}
		}
	END
	nginx -p "$PWD" -c nginx.conf -e error.log
}

# The server's log is complete once it has gone.
stop_nginx() {
	[[ -e nginx.pid ]] || return 0
	kill -QUIT "$(<nginx.pid)"
	while [[ -e nginx.pid ]]; do
		sleep 0.01
	done
}

# fetch_all [WRAPPER...]: saves every page in "got", 32 at a time.
fetch_all() {
	mkdir got
	env -C got HOME=. xargs -n1 -P32 "$@" curl -sO <urls
}

# answered STATUS: how many requests got that status.
answered() {
	awk -v status="$1" '$2 == status { n++ } END { print n + 0 }' access.log
}
