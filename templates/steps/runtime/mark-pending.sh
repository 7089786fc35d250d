: "${service:?}"
: >"/var/lib/gkube/pending/$service"
