# Goes before a script that reaches the outside. Tools differ in whether they read upper or lower case.
: "${http_proxy:?}" "${no_proxy:?}"
export http_proxy https_proxy="$http_proxy" HTTP_PROXY="$http_proxy" HTTPS_PROXY="$http_proxy"
export no_proxy NO_PROXY="$no_proxy"
