// SPDX-License-Identifier: MIT

package main

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Each of these names a file that replaces some clients' own list of authorities.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
}

// This one adds to Node's list.
const nodeVariable = "NODE_EXTRA_CA_CERTS"

// Debian, Fedora, openSUSE and Alpine keep the system's list in these.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// proxyVariables sends every request to the proxy. The hosts of no_proxy are paced too.
func proxyVariables(address string) []string {
	variables := []string{"no_proxy=", "NO_PROXY=", "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		variables = append(variables, name+"=http://"+address, strings.ToUpper(name)+"=http://"+address)
	}
	return variables
}

// directVariables keeps calls of a base URL at address from going, in clear text, to a proxy
// that the user has set.
func directVariables(address string) (variables []string) {
	host, _, _ := net.SplitHostPort(address)
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		hosts := firstVariable(name, "no_proxy")
		// A star means every host only if it stands alone.
		if hosts != "*" {
			hosts = strings.TrimPrefix(hosts+","+host, ",")
		}
		variables = append(variables, name+"="+hosts)
	}
	return variables
}

// trustVariables writes files into directory that make clients trust the authority, beside
// whatever they trusted before. They need that for the hosts that are not paced.
func trustVariables(directory string, authority *x509.Certificate, address string, public bool) ([]string, error) {
	var failure error
	write := func(name string, content []byte, mode os.FileMode) string {
		path := filepath.Join(directory, name)
		if err := os.WriteFile(path, content, mode); err != nil {
			failure = err
		}
		return path
	}
	if public {
		failure = os.Chmod(directory, 0o755)
	}

	ours := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})
	withOurs := func(theirs []byte) []byte { return append(certificatesIn(theirs), ours...) }
	usual := withOurs(readFirst(append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...)...))
	usualPath := write("bundle.pem", usual, 0o644)

	var variables []string
	for _, name := range bundleVariables {
		path := usualPath
		if own := readFirst(os.Getenv(name)); own != nil {
			path = write(strings.ToLower(name)+".pem", withOurs(own), 0o644)
		}
		variables = append(variables, name+"="+path)
	}
	variables = append(variables, nodeVariable+"="+write("node.pem", withOurs(readFirst(os.Getenv(nodeVariable))), 0o644))

	// The user's own settings for wget may hold passwords, so only that user can read the copy.
	wgetrc := readFirst(os.Getenv("WGETRC"), os.ExpandEnv("$HOME/.wgetrc"))
	wgetrc = fmt.Appendf(wgetrc, "\nca_certificate = %s\n", usualPath)
	variables = append(variables, "WGETRC="+write("wgetrc", wgetrc, 0o600))

	host, port, _ := net.SplitHostPort(address)
	java := fmt.Sprintf(`%s -Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[2]s -Dhttps.proxyPort=%[3]s `+
		`-Dhttp.nonProxyHosts= -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=%s "-Djavax.net.ssl.trustStore=%s"`,
		os.Getenv("JAVA_TOOL_OPTIONS"), host, port, keyStorePassword, write("java.jks", keyStore(usual), 0o644))
	return append(variables, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(java)), failure
}

// readFirst returns the content of the first file that can be read, or nil.
func readFirst(paths ...string) []byte {
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			return content
		}
	}
	return nil
}

func certificateBlocks(bundle []byte) (blocks []*pem.Block) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// certificatesIn leaves out whatever else a user's file holds, such as a private key.
func certificatesIn(bundle []byte) (certificates []byte) {
	for _, block := range certificateBlocks(bundle) {
		certificates = append(certificates, pem.EncodeToMemory(block)...)
	}
	return certificates
}

// It guards nothing here, but the format needs one, and this is Java's own default.
const keyStorePassword = "changeit"

// keyStore converts a bundle to JKS, since Java cannot read PEM as a trust store.
func keyStore(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var store bytes.Buffer
	put := func(values ...any) {
		for _, value := range values {
			binary.Write(&store, binary.BigEndian, value)
		}
	}
	putText := func(text string) { put(uint16(len(text)), []byte(text)) }

	blocks := certificateBlocks(bundle)
	put(uint32(magic), uint32(version), uint32(len(blocks)))
	for i, block := range blocks {
		put(uint32(trustedCertificate))
		putText(strconv.Itoa(i))
		put(uint64(0)) // the date of the entry
		putText("X.509")
		put(uint32(len(block.Bytes)), block.Bytes)
	}

	// The checksum is of the password in UTF-16, a fixed phrase, and the store.
	sum := sha1.New()
	for _, letter := range []byte(keyStorePassword) {
		sum.Write([]byte{0, letter})
	}
	sum.Write([]byte("Mighty Aphrodite"))
	sum.Write(store.Bytes())
	return sum.Sum(store.Bytes())
}
