LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
LoadModule headers_module /usr/lib/apache2/modules/mod_headers.so

ServerName ${self.name}
Listen ${self.address}:${self.ports.http}
PidFile httpd.pid
ErrorLog "|/bin/cat"
User #65534
Group #65534

# Every page exists, and may be cached for the whole run.
Redirect 200 /page/
ErrorDocument 200 "${join(" ", [for i in range(200) : "word"])}"
Header always set Cache-Control "public, max-age=86400"
