package connect

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// No error here quotes the text: a mistyped URL can have its password anywhere.

var (
	hostName      = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
	zoneName      = regexp.MustCompile(`^[\w.-]*$`)
	damagedScheme = regexp.MustCompile(`(?i)^https?(:?[/\\]|:$)`)
)

// beforeScheme matches the gap between two full URLs.
var beforeScheme = regexp.MustCompile(`(?i)[,;\s"']+(https?://)`)

// addresses returns each node's full URL, and apart from them the credentials that they had, if any.
func (c Config) addresses() (all []*url.URL, user *url.Userinfo, _ error) {
	text, cloudID := unwrap(c.URL), unwrap(c.CloudID)
	if text != "" && cloudID != "" {
		return nil, nil, invalid("give a URL or a Cloud ID, not both")
	}
	switch cloudURL, isCloud := decodeCloudID(text + cloudID); {
	case isCloud:
		text = cloudURL
	case cloudID != "":
		return nil, nil, invalid("the Cloud ID is damaged: copy it whole, as name:base64")
	case text == "":
		return nil, nil, invalid("there is no URL: give one such as localhost or https://host:9200")
	}
	for part := range strings.SplitSeq(beforeScheme.ReplaceAllString(text, "\x00$1"), "\x00") {
		nodes, itsUser, err := c.nodesOf(part)
		switch {
		case err != nil:
			return nil, nil, err
		case itsUser != nil && user != nil && itsUser.String() != user.String():
			return nil, nil, invalid("the addresses have different credentials: the nodes of one cluster take the same")
		case len(all) > 0 && all[0].EscapedPath() != nodes[0].EscapedPath():
			return nil, nil, invalid("the addresses have different paths: the nodes of one cluster take the same")
		}
		all, user = append(all, nodes...), cmp.Or(user, itsUser)
	}
	if slices.ContainsFunc(all, func(node *url.URL) bool { return node.Scheme != all[0].Scheme }) {
		return nil, nil, invalid("only some of the addresses are https: write the same scheme before each")
	}
	return all, user, nil
}

// nodesOf reads a URL whose hosts, if it has several, share its other parts.
func (c Config) nodesOf(text string) (nodes []*url.URL, _ *url.Userinfo, _ error) {
	scheme, text, err := cutScheme(text)
	if err != nil {
		return nil, nil, err
	}
	user, text, err := cutCredentials(text)
	if err != nil {
		return nil, nil, err
	}
	if strings.ContainsAny(text, "?#") {
		return nil, nil, invalid("the URL cannot have a query or a fragment")
	}
	authorities, prefix, _ := strings.Cut(text, "/")
	path, err := url.Parse(strings.TrimRight("/"+strings.TrimLeft(prefix, "/"), "/"))
	if err != nil {
		return nil, nil, invalid("the URL's path has a control character or a bad %% escape")
	}
	for authority := range strings.SplitSeq(strings.TrimSuffix(authorities, ","), ",") {
		host, port, err := splitAuthority(strings.TrimSpace(authority))
		if err != nil {
			return nil, nil, err
		}
		if scheme == "https" {
			port = cmp.Or(port, "443")
		}
		node := *path
		node.Scheme, node.Host = cmp.Or(scheme, "http"), net.JoinHostPort(host, cmp.Or(port, "9200"))
		if scheme == "" && (port == "443" || unwrap(c.CACertFile)+unwrap(c.ClientCertFile) != "") {
			node.Scheme = "https"
		}
		nodes = append(nodes, &node)
	}
	return nodes, user, nil
}

func joined(addresses []*url.URL) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ",")
}

func cutScheme(text string) (scheme, rest string, err error) {
	scheme, rest, found := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case !found && !damagedScheme.MatchString(text):
		return "", text, nil
	case scheme != "http" && scheme != "https":
		return "", "", invalid("the URL must begin with http:// or https://, or with the host")
	case strings.Contains(rest, "://"):
		return "", "", invalid("the URL has more than one scheme: put a comma between two addresses")
	}
	return scheme, rest, nil
}

func cutCredentials(text string) (user *url.Userinfo, rest string, err error) {
	at := strings.LastIndex(text, "@")
	if at < 0 {
		return nil, text, nil
	}
	// With a slash before it, the @ could as well belong to the path.
	if strings.Contains(text[:at], "/") {
		return nil, "", invalid("the URL has a / before an @: write %%2F for a / in the password, or %%40 for an @ in the path")
	}
	escapedName, escapedPassword, _ := strings.Cut(text[:at], ":")
	name, nameErr := url.PathUnescape(escapedName)
	password, passwordErr := url.PathUnescape(escapedPassword)
	if nameErr != nil || passwordErr != nil {
		return nil, "", invalid("the credentials in the URL have a bare %%: write %%25, or give them apart")
	}
	return url.UserPassword(name, password), text[at+1:], nil
}

func splitAuthority(authority string) (host, port string, err error) {
	authority = strings.Replace(authority, "%25", "%", 1) // An IPv6 zone.
	host, port, err = net.SplitHostPort(authority)
	if err != nil {
		host = authority
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
	}
	if ip, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) || !zoneName.MatchString(ip.Zone()) {
		return "", "", invalid("the URL's host is neither a host name nor an IP address")
	}
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return "", "", invalid("the URL's port is not a number from 1 to 65535")
	}
	return host, port, nil
}

// decodeCloudID reads label:base64(domain[:port]$cluster[:port]$...).
func decodeCloudID(id string) (address string, ok bool) {
	encoded := id[strings.LastIndex(id, ":")+1:]
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	parts := strings.Split(string(decoded), "$")
	if err != nil || len(parts) < 2 {
		return "", false
	}
	domain, domainPort, _ := strings.Cut(parts[0], ":")
	cluster, clusterPort, _ := strings.Cut(parts[1], ":")
	if !strings.Contains(domain, ".") || !hostName.MatchString(domain) || !hostName.MatchString(cluster) {
		return "", false
	}
	return "https://" + cluster + "." + domain + ":" + cmp.Or(clusterPort, domainPort), true
}
