package checkpoint_test

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/testkit/storetest"
)

// refusal is an S3 error. The zero value is none.
type refusal struct {
	status int
	code   string
}

func (r refusal) write(w http.ResponseWriter) {
	w.WriteHeader(r.status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", r.code)
}

// madeUp is a refusal for which the vendor's own code is not known.
func madeUp(what string) refusal { return refusal{http.StatusBadRequest, "StandIn" + what} }

// quirks are a vendor's ways, from its documentation and its users' reports. No real service was asked.
// Every vendor is taken to refuse a wrong region, and to let listings lag unless it promises otherwise.
type quirks struct {
	endpoint, region                                          string
	pathStyle, chunked, checksum, conditional, batch, useHTTP refusal
	ignoresConditions, loopsV2, oneWriteASecond               bool
	lag                                                       time.Duration
}

var (
	notImplemented = refusal{http.StatusNotImplemented, "NotImplemented"}
	vendorQuirks   = map[string]quirks{
		"OSS": {
			endpoint: "oss-cn-hangzhou.aliyuncs.com", region: "cn-hangzhou", lag: time.Minute,
			pathStyle: refusal{http.StatusForbidden, "SecondLevelDomainForbidden"}, chunked: madeUp("Chunked"), conditional: notImplemented, batch: madeUp("Batch"),
		},
		"COS": {
			endpoint: "cos.ap-beijing.myqcloud.com", region: "ap-beijing", lag: time.Minute,
			pathStyle: refusal{http.StatusForbidden, "PathStyleDomainForbidden"}, ignoresConditions: true, loopsV2: true,
		},
		"COS internal": {
			endpoint: "cos-internal.ap-beijing.tencentcos.cn", region: "ap-beijing", lag: time.Minute,
			pathStyle: refusal{http.StatusForbidden, "PathStyleDomainForbidden"}, ignoresConditions: true, loopsV2: true,
		},
		"TOS": {endpoint: "tos-s3-cn-beijing.volces.com", region: "cn-beijing", lag: time.Minute, pathStyle: refusal{http.StatusForbidden, "InvalidPathAccess"}},
		"OBS": {
			endpoint: "obs.cn-east-3.myhuaweicloud.com", region: "cn-east-3", lag: time.Minute,
			pathStyle: refusal{http.StatusNotFound, "StandInPathStyle"}, chunked: refusal{http.StatusBadRequest, "XAmzContentSHA256Mismatch"}, batch: madeUp("Batch"), loopsV2: true,
		},
		"B2": {
			endpoint: "s3.us-west-004.backblazeb2.com", region: "us-west-004", lag: time.Minute,
			checksum: madeUp("Checksum"), conditional: notImplemented, useHTTP: madeUp("HTTP"),
		},
		"Qiniu": {endpoint: "s3.cn-east-1.qiniucs.com", region: "cn-east-1", lag: time.Minute},
		"R2":    {endpoint: "0123456789abcdef0123456789abcdef.r2.cloudflarestorage.com", region: "auto", oneWriteASecond: true},
		"AWS":   {endpoint: "s3.eu-west-1.amazonaws.com", region: "eu-west-1"},
	}
)

const standInBucket = "bucket-1250000000"

// standIn is one vendor's service with one bucket. It checks no signature.
type standIn struct {
	quirks
	mu sync.Mutex
	// history has each key's versions, oldest first.
	history map[string][]objectVersion
	// unportable are the requests that would not mean the same to every vendor.
	unportable []string
}

type objectVersion struct {
	data    []byte
	at      time.Time
	deleted bool
}

func newStandIn(vendor string) *standIn {
	return &standIn{quirks: vendorQuirks[vendor], history: map[string][]objectVersion{}}
}

// config reaches the stand-in, through another transport if that is not nil.
func (s *standIn) config(through http.RoundTripper) checkpoint.StoreConfig {
	if through == nil {
		through = inMemory(s.ServeHTTP)
	}
	return s3Config("s3://"+standInBucket+"/some/prefix/", s.endpoint, through)
}

func (s *standIn) at(key string, when time.Time) (objectVersion, bool) {
	for _, version := range slices.Backward(s.history[key]) {
		if !version.at.After(when) {
			return version, !version.deleted
		}
	}
	return objectVersion{}, false
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // before the lock, since it may be paced; put checks its length
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost || r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != "" || r.Method == http.MethodPut && r.Header.Get("Content-Md5") == "" {
		s.unportable = append(s.unportable, r.Method+" "+r.URL.String())
	}
	key, no := s.address(r)
	no = cmp.Or(no, s.objection(r))
	if no.code == "" {
		no = s.serve(w, r, key, body)
	}
	if no.code != "" && r.Method == http.MethodHead {
		w.WriteHeader(no.status)
	} else if no.code != "" {
		no.write(w)
	}
}

func (s *standIn) address(r *http.Request) (key string, no refusal) {
	host, key := strings.Replace(r.URL.Host, ".dualstack.", ".", 1), strings.TrimPrefix(r.URL.Path, "/")
	bucket, virtual := strings.CutSuffix(host, "."+s.endpoint)
	if !virtual {
		bucket, key, _ = strings.Cut(key, "/")
		if host != s.endpoint {
			return "", madeUp("Region") // the endpoint names one
		}
		no = s.pathStyle
	}
	if bucket != standInBucket {
		no = refusal{http.StatusNotFound, "NoSuchBucket"}
	}
	return key, no
}

func (s *standIn) objection(r *http.Request) (no refusal) {
	checksum := r.Header.Get("X-Amz-Trailer") != ""
	for name := range r.Header {
		checksum = checksum || strings.HasPrefix(name, "X-Amz-Checksum-")
	}
	for _, rule := range []struct {
		broken bool
		refusal
	}{
		{r.URL.Scheme == "http", s.useHTTP},
		{!strings.Contains(r.Header.Get("Authorization"), "/"+s.region+"/s3/"), madeUp("Region")},
		{strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-"), s.chunked},
		{checksum && r.Method == http.MethodPut, s.checksum},
		{r.Header.Get("If-None-Match") != "" && r.Method == http.MethodPut, s.conditional},
		{r.URL.Query().Has("delete") && r.Header.Get("Content-Md5") == "", s.batch},
	} {
		if rule.broken {
			no = cmp.Or(no, rule.refusal)
		}
	}
	return no
}

func (s *standIn) serve(w http.ResponseWriter, r *http.Request, key string, body []byte) refusal {
	now := time.Now()
	current, there := s.at(key, now)
	switch {
	case key == "" && r.Method == http.MethodGet:
		s.list(w, r.URL.Query())
	case key == "" || r.Method == http.MethodPost:
		return madeUp("Unsupported")
	case r.Method == http.MethodPut:
		sum := md5.Sum(body)
		switch sent := r.Header.Get("Content-Md5"); {
		case int64(len(body)) != r.ContentLength || sent != "" && sent != base64.StdEncoding.EncodeToString(sum[:]):
			return madeUp("DamagedBody")
		case there && r.Header.Get("If-None-Match") == "*" && !s.ignoresConditions:
			return refusal{http.StatusPreconditionFailed, "PreconditionFailed"}
		case s.oneWriteASecond && now.Sub(current.at) < time.Second:
			return refusal{http.StatusTooManyRequests, "StandInTooSoon"}
		}
		s.history[key] = append(s.history[key], objectVersion{data: body, at: now})
	case r.Method == http.MethodDelete:
		s.history[key] = append(s.history[key], objectVersion{at: now, deleted: true})
		w.WriteHeader(http.StatusNoContent)
	case !there:
		return refusal{http.StatusNotFound, "NoSuchKey"}
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", current.at, bytes.NewReader(current.data))
	}
	return refusal{}
}

func (s *standIn) list(w io.Writer, query url.Values) {
	type content struct {
		Key          string
		Size         int
		LastModified time.Time
	}
	var page struct {
		XMLName                           xml.Name `xml:"ListBucketResult"`
		IsTruncated                       bool
		NextMarker, NextContinuationToken string `xml:",omitempty"`
		Contents                          []content
		CommonPrefixes                    []struct{ Prefix string }
	}
	prefix, last, next := query.Get("prefix"), query.Get("marker"), &page.NextMarker
	if query.Get("list-type") == "2" {
		last, next = query.Get("continuation-token"), &page.NextContinuationToken
		if s.loopsV2 {
			last = ""
		}
	}
	room, _ := strconv.Atoi(cmp.Or(query.Get("max-keys"), "1000"))
	for _, key := range slices.Sorted(maps.Keys(s.history)) {
		version, there := s.at(key, time.Now().Add(-s.lag))
		rest, within := strings.CutPrefix(key, prefix)
		folder, _, deeper := strings.Cut(rest, "/")
		deeper = deeper && query.Get("delimiter") == "/"
		if deeper {
			key = prefix + folder + "/"
		}
		if !there || !within || key <= last {
			continue
		}
		room--
		if room < 0 {
			page.IsTruncated, *next = true, last
			break
		}
		last = key
		if deeper {
			page.CommonPrefixes = append(page.CommonPrefixes, struct{ Prefix string }{key})
		} else {
			page.Contents = append(page.Contents, content{key, len(version.data), version.at.UTC()})
		}
	}
	_ = xml.NewEncoder(w).Encode(page) // into memory
}

func TestStoreOnEachVendorsStandIn(t *testing.T) {
	t.Parallel()
	for vendor, quirks := range vendorQuirks {
		t.Run(vendor, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, storetest.Subject{Virtual: true, Lag: quirks.lag, Empty: func(t *testing.T) checkpoint.Store {
				service := newStandIn(vendor)
				t.Cleanup(func() {
					for key := range service.history {
						if !strings.HasPrefix(key, "some/prefix/") {
							t.Errorf("%s is outside the prefix", key)
						}
					}
					if len(service.unportable) > 0 {
						t.Errorf("not every vendor takes %s", service.unportable[0])
					}
				})
				return storetest.Open(t, service.config(nil))
			}})
		})
	}
}

// naiveClient is minio-go with the vendor's addressing and region, and otherwise as it comes.
func (s *standIn) naiveClient(t *testing.T, change func(*minio.Options)) *minio.Client {
	options := &minio.Options{
		Creds: credentials.NewStaticV4("key", "secret", ""), Transport: inMemory(s.ServeHTTP), MaxRetries: 1,
		Secure: true, Region: s.region, BucketLookup: minio.BucketLookupDNS,
	}
	change(options)
	client, err := minio.New(s.endpoint, options)
	succeeds(t, err)
	return client
}

func TestStoreStandInsRefuseANaiveClient(t *testing.T) {
	asIs := func(*minio.Options) {}
	var plain, conditional minio.PutObjectOptions
	conditional.SetMatchETagExcept("*")
	for mistake, c := range map[string]struct {
		change func(*minio.Options)
		second minio.PutObjectOptions
		// want has the code for each vendor that refuses. The others must accept.
		want map[string]string
	}{
		"none": {asIs, plain, nil},
		"path style": {func(o *minio.Options) { o.BucketLookup = minio.BucketLookupPath }, plain,
			map[string]string{"OSS": "SecondLevelDomainForbidden", "COS": "PathStyleDomainForbidden", "OBS": "StandInPathStyle", "TOS": "InvalidPathAccess"}},
		"the library's addressing": {func(o *minio.Options) { o.BucketLookup = minio.BucketLookupAuto }, plain,
			map[string]string{"COS": "PathStyleDomainForbidden", "OBS": "StandInPathStyle", "TOS": "InvalidPathAccess"}},
		"wrong region": {func(o *minio.Options) { o.Region = "us-west-2" }, plain, map[string]string{"all": "StandInRegion"}},
		"chunked over HTTP": {func(o *minio.Options) { o.Secure = false }, plain,
			map[string]string{"OSS": "StandInChunked", "OBS": "XAmzContentSHA256Mismatch", "B2": "StandInHTTP"}},
		"trailing checksum": {func(o *minio.Options) { o.TrailingHeaders = true }, minio.PutObjectOptions{Checksum: minio.ChecksumCRC32},
			map[string]string{"OSS": "StandInChunked", "OBS": "XAmzContentSHA256Mismatch", "B2": "StandInChecksum"}},
		"conditional write": {asIs, conditional, map[string]string{"OSS": "NotImplemented", "B2": "NotImplemented", "COS": "", "all": "PreconditionFailed"}},
	} {
		for vendor := range vendorQuirks {
			synctest.Test(t, func(t *testing.T) {
				service := newStandIn(vendor)
				service.history["key"] = []objectVersion{{at: time.Now().Add(-time.Hour)}}
				_, err := service.naiveClient(t, c.change).PutObject(t.Context(), standInBucket, "key", strings.NewReader("x"), 1, c.second)
				want, named := c.want[strings.TrimSuffix(vendor, " internal")]
				if !named {
					want = c.want["all"]
				}
				if got := minio.ToErrorResponse(err).Code; got != want || want == "" && err != nil {
					t.Errorf("%s, %s: want %q, got %v", vendor, mistake, want, err)
				}
			})
		}
	}
}

func TestStoreStandInsLagLoopAndThrottle(t *testing.T) {
	for vendor := range vendorQuirks {
		synctest.Test(t, func(t *testing.T) {
			expect := func(what string, got bool, vendors ...string) {
				if got != slices.Contains(vendors, strings.TrimSuffix(vendor, " internal")) {
					t.Errorf("%s %s: %v", vendor, what, got)
				}
			}
			service := newStandIn(vendor)
			client := service.naiveClient(t, func(*minio.Options) {})
			put := func(key string) error {
				_, err := client.PutObject(t.Context(), standInBucket, key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
				return err
			}
			list := func(v1 bool) (keys string) {
				for object := range client.ListObjectsIter(t.Context(), standInBucket, minio.ListObjectsOptions{MaxKeys: 1, UseV1: v1}) {
					succeeds(t, object.Err)
					keys += object.Key
					if len(keys) == 3 {
						break
					}
				}
				return keys
			}
			succeeds(t, errors.Join(put("a"), put("b")))
			expect("refuses a second write", put("a") != nil, "R2")
			expect("lists a put at once", list(true) == "ab", "R2", "AWS")
			time.Sleep(time.Minute)
			expect("loops", list(false) == "aaa", "COS", "OBS")
			succeeds(t, client.RemoveObject(t.Context(), standInBucket, "a", minio.RemoveObjectOptions{}))
			expect("lists what was deleted", list(true) == "ab", "OSS", "COS", "OBS", "TOS", "B2", "Qiniu")

			// As the AWS SDK sends it: with a CRC32 and no MD5.
			batch, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+standInBucket+"."+service.endpoint+"/?delete", nil)
			succeeds(t, err)
			batch.Header = http.Header{"Authorization": {"/" + service.region + "/s3/"}, "X-Amz-Checksum-Crc32": {"AAAAAA=="}}
			expect("refuses a batch delete", service.objection(batch).code != "", "OSS", "OBS")
		})
	}
}

func TestStoreStopsAListingThatLoops(t *testing.T) {
	service := newStandIn("AWS")
	service.loopsV2 = true
	for i := range 1001 {
		service.history[fmt.Sprint("some/prefix/", i)] = []objectVersion{{}}
	}
	_, err := storetest.Open(t, service.config(nil)).List(t.Context(), "")
	refused(t, err, "repeats itself")
}

// The client's own pauses between tries are random, and can add up to less than a second.
func TestStoreAlwaysOutlastsR2sSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storetest.Open(t, newStandIn("R2").config(nil))
		for range 200 {
			succeeds(t, store.Put(t.Context(), "latest", nil))
		}
	})
}

func TestStoreEndpointsAsPeopleWriteThem(t *testing.T) {
	for _, c := range [][4]string{ // bucket, endpoint, the request, its region
		{"bkt", "bkt.oss-cn-hangzhou.aliyuncs.com", "https://bkt.oss-cn-hangzhou.aliyuncs.com/k", "cn-hangzhou"},
		{"bkt", "http://oss-cn-beijing-internal.aliyuncs.com/", "http://bkt.oss-cn-beijing-internal.aliyuncs.com/k", "cn-beijing"},
		{"bkt", "s3.oss-cn-hongkong.aliyuncs.com", "https://bkt.s3.oss-cn-hongkong.aliyuncs.com/k", "cn-hongkong"},
		{"bkt", "https://COS.ap-beijing.myqcloud.com:443", "https://bkt.cos.ap-beijing.myqcloud.com/k", "ap-beijing"},
		{"bkt", "bkt.cos-internal.ap-nanjing.tencentcos.cn", "https://bkt.cos-internal.ap-nanjing.tencentcos.cn/k", "ap-nanjing"},
		{"bkt", "cos-internal.ap-nanjing.myqcloud.com", "https://bkt.cos-internal.ap-nanjing.myqcloud.com/k", "ap-nanjing"},
		{"bkt", "tos-s3-cn-shanghai.ivolces.com", "https://bkt.tos-s3-cn-shanghai.ivolces.com/k", "cn-shanghai"},
		{"bkt", "bkt.tos-cn-beijing.volces.com", "https://bkt.tos-s3-cn-beijing.volces.com/k", "cn-beijing"},
		{"bkt", "https://0123abcd.r2.cloudflarestorage.com/bkt", "https://0123abcd.r2.cloudflarestorage.com/bkt/k", "auto"},
		{"bkt", "http://nas.test:9000/bkt/", "http://nas.test:9000/bkt/k", "us-east-1"},
		{"obs", "obs.cn-east-3.myhuaweicloud.com", "https://obs.obs.cn-east-3.myhuaweicloud.com/k", "cn-east-3"},
		{"bkt", "s3-cn-east-1.qiniucs.com", "https://s3-cn-east-1.qiniucs.com/bkt/k", "cn-east-1"},
		{"bkt", "", "https://bkt.s3.dualstack.us-east-1.amazonaws.com/k", "us-east-1"},
		{"bkt", "bkt.s3.amazonaws.com", "https://bkt.s3.dualstack.us-east-1.amazonaws.com/k", "us-east-1"},
		{"nas", "http://nas.test:9000", "http://nas.test:9000/nas/k", "us-east-1"},
	} {
		var seen *http.Request
		store := storetest.Open(t, s3Config("s3://"+c[0], c[1], inMemory(func(_ http.ResponseWriter, r *http.Request) { seen = r })))
		succeeds(t, store.Put(t.Context(), "k", []byte("x")))
		if seen.URL.String() != c[2] || !strings.Contains(seen.Header.Get("Authorization"), "/"+c[3]+"/") || seen.Header.Get("X-Amz-Content-Sha256") != "UNSIGNED-PAYLOAD" {
			t.Errorf("%s: %v %v", c[1], seen.URL, seen.Header)
		}
	}
}

func TestStoreEndpointThatEndsWithAnotherBucketIsRefused(t *testing.T) {
	_, err := checkpoint.OpenStore(s3Config("s3://bkt", "https://0123abcd.r2.cloudflarestorage.com/other", nil))
	refused(t, err, "move what follows the host to the url")
}
