package checkpoint

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// parseEndpoint reads an endpoint with or without its scheme. The bucket may follow the host, as R2's console shows it.
func parseEndpoint(endpoint, bucket string) (*url.URL, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the endpoint must be a scheme and a host, such as https://oss-cn-hangzhou.aliyuncs.com")
	}
	if rest := strings.Trim(u.Path, "/"); rest != "" && rest != bucket {
		return nil, errors.New("the endpoint must be a scheme and a host: move what follows the host to the url, as in s3://BUCKET/PREFIX")
	}
	return u, nil
}

// vendor is what a service needs beyond plain S3. The pattern's first group is the region.
type vendor struct {
	host *regexp.Regexp
	// s3Host is a template for the host that speaks S3, where the pattern also finds one that does not.
	s3Host  string
	virtual bool // refuses the bucket in the path, and minio-go does not know that
	listV1  bool
	region  string // if the host names none
}

var vendors = []vendor{
	{host: regexp.MustCompile(`^(?:s3\.)?oss-([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$`), virtual: true},
	{host: regexp.MustCompile(`^cos(?:-internal)?\.([a-z0-9-]+)\.(?:myqcloud\.com|tencentcos\.cn)$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^obs\.([a-z0-9-]+)\.myhuaweicloud\.com$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^tos-(?:s3-)?([a-z0-9-]+)\.(i?volces\.com)$`), s3Host: "tos-s3-$1.$2", virtual: true},
	{host: regexp.MustCompile(`^[0-9a-f]+(?:\.[a-z]+)?\.r2\.cloudflarestorage\.com()$`), region: "auto"},
	{host: regexp.MustCompile(`^s3\.([a-z0-9-]+)\.backblazeb2\.com$`)},
	{host: regexp.MustCompile(`^s3[.-]([a-z0-9-]+)\.qiniucs\.com$`)},
	{host: regexp.MustCompile(`^s3[.-](?:dualstack\.)?([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$`)},
	{host: regexp.MustCompile(`^s3\.amazonaws\.com()$`)},
}

// vendorOf returns the vendor at a host, with the region that it names, and the host to use.
func vendorOf(host, bucket string) (vendor, string) {
	name := strings.TrimSuffix(strings.ToLower(host), ":443")
	// Consoles show the endpoint with the bucket in front, and people paste that.
	for _, bare := range []string{name, strings.TrimPrefix(name, bucket+".")} {
		for _, v := range vendors {
			if match := v.host.FindStringSubmatch(bare); match != nil {
				v.region = cmp.Or(match[1], v.region)
				return v, v.host.ReplaceAllString(bare, cmp.Or(v.s3Host, "$0"))
			}
		}
	}
	return vendor{}, host
}
