# The extender binds pods for whoever asks, so a worker must get no answer from it.
: "${address:?}" "${port:?}"
status=0
curl --silent --noproxy '*' --max-time 3 --output /dev/null "http://$address:$port/version" || status=$?
case $status in
7 | 28) exit 0 ;;
127) echo "curl is missing" ;;
*) echo "$address answers on port $port" ;;
esac
exit 1
