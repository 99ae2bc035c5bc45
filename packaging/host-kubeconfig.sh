#!/bin/sh
# Prints a kubeconfig for evictd on one host, with a client certificate that the
# current kubectl context's cluster signs. Needs openssl, and the right to
# approve certificate signing requests.
set -eu

case "$#:${2:-}" in
2:companions | 2:primaries) ;;
*)
	echo "usage: $0 NODE companions|primaries >FILE" >&2
	exit 2
	;;
esac
case "$1" in
"" | *[!a-z0-9.-]*)
	echo "$0: \"$1\" is not a node name" >&2
	exit 2
	;;
esac
user=evictd:node:$1
if [ ${#user} -gt 64 ]; then
	echo "$0: $user is over the 64 characters that a certificate's common name holds" >&2
	exit 2
fi

cluster() { kubectl config view --raw --flatten --minify -o "jsonpath={.clusters[0].cluster.$1}"; }
encode() { openssl base64 -A; }

server=$(cluster server)
authority=$(cluster certificate-authority-data)
key=$(openssl ecparam -name prime256v1 -genkey -noout)
csr=$(echo "$key" | openssl req -new -key /dev/stdin -subj "/O=evictd:$2/CN=$user")

request=$(kubectl create -o name -f - <<END
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata:
  generateName: evictd-
spec:
  signerName: kubernetes.io/kube-apiserver-client
  usages: [client auth]
  expirationSeconds: 31536000
  request: $(echo "$csr" | encode)
END
)
trap 'kubectl delete "$request" >&2' EXIT
kubectl certificate approve "$request" >&2
kubectl wait --for='jsonpath={.status.certificate}' --timeout=60s "$request" >&2
certificate=$(kubectl get "$request" -o 'jsonpath={.status.certificate}')

cat <<END
apiVersion: v1
kind: Config
current-context: evictd
contexts:
  - name: evictd
    context: {cluster: cluster, user: evictd}
clusters:
  - name: cluster
    cluster:
      server: "$server"
      certificate-authority-data: "$authority"
users:
  - name: evictd
    user:
      client-certificate-data: $certificate
      client-key-data: $(echo "$key" | encode)
END
