package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// KeyPair is a certificate and its private key, in PEM.
type KeyPair struct{ Cert, Key []byte }

func (k KeyPair) write(stem string) error {
	return errors.Join(os.WriteFile(stem+".crt", k.Cert, 0o600), os.WriteFile(stem+".key", k.Key, 0o600))
}

// Identity is what a certificate says about its holder.
type Identity struct {
	User   string
	Groups []string
	// Hosts are the names and addresses that the holder may serve.
	Hosts []string
	// Lifetime is a week unless set.
	Lifetime time.Duration
}

// Authority is a certificate authority.
type Authority struct {
	// Cert is its certificate, in PEM.
	Cert   []byte
	signer tls.Certificate
}

func createAuthority(stem string) (*Authority, error) {
	template := certificateTemplate(Identity{User: "evictd test CA"})
	template.IsCA, template.BasicConstraintsValid = true, true
	template.KeyUsage |= x509.KeyUsageCertSign
	pair, err := sign(template, nil)
	if err != nil {
		return nil, err
	}
	if err := pair.write(stem); err != nil {
		return nil, err
	}
	return loadAuthority(stem)
}

func loadAuthority(stem string) (*Authority, error) {
	signer, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	if err != nil {
		return nil, err
	}
	return &Authority{Cert: encodePEM("CERTIFICATE", signer.Leaf.Raw), signer: signer}, nil
}

// Issue signs a certificate that serves for both a client and a server.
func (a *Authority) Issue(identity Identity) (KeyPair, error) {
	return sign(certificateTemplate(identity), &a.signer)
}

func certificateTemplate(identity Identity) *x509.Certificate {
	if identity.Lifetime == 0 {
		identity.Lifetime = 7 * 24 * time.Hour
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: identity.User, Organization: identity.Groups},
		// A day back, so that a node whose clock a test has skewed still accepts it.
		NotBefore:   time.Now().Add(-24 * time.Hour),
		NotAfter:    time.Now().Add(identity.Lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	for _, host := range identity.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// sign makes a key and its certificate, which is self-signed if signer is nil.
func sign(template *x509.Certificate, signer *tls.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{Cert: encodePEM("CERTIFICATE", certDER), Key: encodePEM("EC PRIVATE KEY", keyDER)}, nil
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
