package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Names of files in Dir, and stems of .crt and .key pairs there.
const (
	adminKubeconfig       = "admin.kubeconfig"
	controllersKubeconfig = "controllers.kubeconfig"
	caName                = "ca"
	servingName           = "serving"
	kubeletClientName     = "kubelet-client"
	tokenName             = "token"
)

// The users that the harness itself acts as.
const (
	adminUser       = "admin"
	controllersUser = "controllers"
)

func (c *ControlPlane) writeCredentials(extraSANs []string) (err error) {
	if c.CA, err = createAuthority(c.path(caName)); err != nil {
		return err
	}
	masters := []string{"system:masters"}
	hosts := append([]string{"127.0.0.1", "localhost", ServiceIP, "kubernetes.default.svc"}, extraSANs...)
	for stem, identity := range map[string]Identity{
		servingName:       {User: "kube-apiserver", Hosts: hosts},
		kubeletClientName: {User: "kube-apiserver-kubelet-client", Groups: masters},
		tokenName:         {User: "service-account-tokens"},
	} {
		pair, err := c.CA.Issue(identity)
		if err != nil {
			return err
		}
		if err := pair.write(c.path(stem)); err != nil {
			return err
		}
	}
	for file, user := range map[string]string{adminKubeconfig: adminUser, controllersKubeconfig: controllersUser} {
		path, err := c.UserKubeconfig(Identity{User: user, Groups: masters})
		if err != nil {
			return err
		}
		if err := os.Rename(path, c.path(file)); err != nil {
			return err
		}
	}
	return nil
}

// UserKubeconfig writes a kubeconfig with a new client certificate, and returns its path.
func (c *ControlPlane) UserKubeconfig(identity Identity) (string, error) {
	pair, err := c.CA.Issue(identity)
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(&clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
}

// NodeKubeconfig writes a kubeconfig with the identity of a node's kubelet, and returns its path.
func (c *ControlPlane) NodeKubeconfig(node string) (string, error) {
	return c.UserKubeconfig(Identity{User: "system:node:" + node, Groups: []string{"system:nodes"}})
}

// ServiceAccountKubeconfig writes a kubeconfig with a token of an existing service account, and returns its path.
func (c *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	token, err := c.Token(ctx, namespace, name, nil)
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(&clientcmdapi.AuthInfo{Token: token})
}

// Token requests a service account's token. One that is bound to a Pod or a Node carries the node's name, and
// stops working when that object goes. boundTo may be nil.
func (c *ControlPlane) Token(
	ctx context.Context, namespace, name string, boundTo *authenticationv1.BoundObjectReference,
) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(24 * 60 * 60)),
		BoundObjectRef:    boundTo,
	}}
	response, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("token for %s/%s: %w", namespace, name, err)
	}
	return response.Status.Token, nil
}

// WriteKubeconfig writes a kubeconfig for this API server with the given credentials, and returns its path.
func (c *ControlPlane) WriteKubeconfig(user *clientcmdapi.AuthInfo) (string, error) {
	const name = "test"
	path := c.path(rand.Text() + ".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://" + c.Addr.String(), CertificateAuthorityData: c.CA.Cert},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
