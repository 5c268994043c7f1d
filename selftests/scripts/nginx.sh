# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A web server on loopback that refuses requests beyond a rate, and a crowd of
# clients for it. Both work in the current directory.

site=http://127.0.0.1:8080
secure_site=https://site.test:8443

# run_nginx: its input is the zones and servers.
run_nginx() {
	cat >nginx.conf <<-END
		user root;
		pid nginx.pid;
		events {
			worker_connections 1000;
		}
		http {
			client_body_temp_path temp;
			proxy_temp_path temp;
			fastcgi_temp_path temp;
			uwsgi_temp_path temp;
			scgi_temp_path temp;
			log_format brief '\$msec \$status \$host';
			access_log access.log brief;
			root www;
			limit_req_status 429;
			$(cat)
		}
	END
	nginx -p "$PWD" -c nginx.conf -e error.log
}

# start_nginx PAGES [RATE]: serves that many pages, at up to RATE or 3 a second,
# and lists them in "urls".
start_nginx() {
	local page

	mkdir www
	for ((page = 1; page <= $1; page++)); do
		echo "page $page" >"www/$page"
		echo "$site/$page"
	done >urls
	run_nginx <<-END
		limit_req_zone \$binary_remote_addr zone=clients:1m rate=${2:-3}r/s;
		server {
			listen ${site#*//};
			limit_req zone=clients burst=1 nodelay;
		}
	END
}

# start_secure_site RATE: serves "www" over TLS, with the certificate in "site.pem". It has a
# name, since Go takes no proxy to an address on loopback.
start_secure_site() {
	grep -qs site.test /etc/hosts || echo '127.0.0.1 site.test' >>/etc/hosts
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=site.test \
		-addext subjectAltName=DNS:site.test -keyout site.key -out site.pem 2>/dev/null
	mkdir -p www
	[[ -e www/index.html ]] || echo page >www/index.html
	run_nginx <<-END
		limit_req_zone all zone=all:1m rate=$1r/s;
		log_format agents '\$msec \$status \$request_uri \$http_user_agent';
		server {
			listen 127.0.0.1:${secure_site##*:} ssl http2;
			ssl_certificate site.pem;
			ssl_certificate_key site.key;
			access_log access.log agents;
			location / {
				limit_req zone=all burst=1 nodelay;
				try_files \$uri \$uri/index.html =404;
			}
		}
	END
}

# start_sites COUNT EACH ALL: virtual hosts from 127.0.1.1:8080 on, which each allow EACH
# requests a second, and together ALL.
start_sites() {
	local n

	mkdir www
	echo page >www/index.html
	{
		echo "limit_req_zone \$server_name zone=each:1m rate=$2r/s;"
		echo "limit_req_zone all zone=all:1m rate=$3r/s;"
		echo 'limit_req zone=each burst=1 nodelay; limit_req zone=all burst=1 nodelay;'
		for ((n = 1; n <= $1; n++)); do
			echo "server { listen 127.0.1.$n:8080; server_name 127.0.1.$n; }"
		done
	} | run_nginx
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
