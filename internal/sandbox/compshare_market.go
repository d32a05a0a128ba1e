package sandbox

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

var (
	compShareSizes  = []int{1, 2, 4, 8}
	compShareImages = []object{
		{"CompShareImageId": "compshareImage-gone", "Name": "PyTorch 1.13", "Status": "Offline"},
		{"CompShareImageId": "compshareImage-ubuntu", "Name": "Ubuntu 22.04", "Status": "Available"},
		{"CompShareImageId": "compshareImage-torch", "Name": "PyTorch 2.7", "ImageType": "App", "Status": "Available"},
		{"CompShareImageId": "compshareImage-cuda9", "Name": "CUDA9", "Status": "Available"},
	}
)

const spotDiscount, compShareMaxDiskGB = 30, 1000

// compSharePodZones have containers, which take no system image. That they have another type of disk is invented, as the harder case.
var compSharePodZones = []string{"cn-bj2-03", "cn-wlcb-03"}

func (*compShare) serveZones(url.Values) (object, *retCode) {
	zones := []object{
		{"Region": "cn-wlcb", "Zone": "cn-wlcb-01", "Describe": "华北二A", "IsPod": false, "UnsupportedImageTypes": []string{}},
		{"Region": "cn-sh2", "Zone": "cn-sh2-02", "Describe": "上海二", "IsPod": false, "UnsupportedImageTypes": []string{}},
	}
	for _, zone := range compSharePodZones {
		zones = append(zones, object{"Region": strings.TrimSuffix(zone, "-03"), "Zone": zone, "IsPod": true, "UnsupportedImageTypes": []string{"System", "Other"}})
	}
	return object{"ZoneInfo": zones}, nil
}

func bootDiskIn(zone string) string {
	if slices.Contains(compSharePodZones, zone) {
		return "CLOUD_RSSD"
	}
	return "CLOUD_SSD"
}

func (*compShare) serveProjects(url.Values) (object, *retCode) {
	return object{"ProjectSet": []object{{"ProjectId": "org-other", "IsDefault": false}, {"ProjectId": compShareProject, "IsDefault": true}}}, nil
}

// serveImages has those of one type.
func (*compShare) serveImages(form url.Values) (object, *retCode) {
	images := slices.DeleteFunc(slices.Clone(compShareImages), func(i object) bool { return (i["ImageType"] == "App") != (form.Get("ImageType") == "App") })
	return object{"TotalCount": len(images), "ImageSet": images}, nil
}

// inRegion reports whether a call's region, and its zone if it names one, are the host's.
func inRegion(host *Host, form url.Values) bool {
	return strings.HasPrefix(host.Region, form.Get("Region")+"-") && cmp.Or(form.Get("Zone"), host.Region) == host.Region
}

func hasSpot(model string) bool {
	return slices.Contains([]string{"4090", "5090", "3090", "3080Ti", "2080Ti", "A100", "V100S"}, model)
}

func (m *compShare) serveTypes(form url.Values) (object, *retCode) {
	var sizes []object
	for _, gpus := range compShareSizes {
		sizes = append(sizes, object{"Gpu": gpus, "Collection": []object{{"Cpu": 16 * gpus, "Memory": []int{94 * gpus, 64 * gpus}}}})
	}
	rows := []object{}
	for _, host := range m.hosts {
		if inRegion(host, form) && (form.Get("InstanceType") != "spot" || hasSpot(host.Model)) {
			rows = append(rows, object{
				"Name": host.Model, "Zone": host.Region, "Status": "Normal", "GraphicsMemory": object{"Value": host.MemoryGiB}, "MachineSizes": sizes,
				"Disks": []object{{"Name": "cloudDisk", "BootDisk": []object{{"Name": bootDiskIn(host.Region), "MaximalSize": compShareMaxDiskGB}}}},
			})
		}
	}
	return object{"AvailableInstanceTypes": rows}, nil
}

// pool returns the host that stands for the call's model and zone, or nil.
func (m *compShare) pool(form url.Values) *Host {
	for _, host := range m.hosts {
		if host.Model == form.Get("GpuType") && form.Has("Zone") && inRegion(host, form) && (form.Get("ChargeType") != "Spot" || hasSpot(host.Model)) {
			return host
		}
	}
	return nil
}

// legalShape wants memory in MB, where the catalogue has GB.
func legalShape(form url.Values) bool {
	gpus := formNumber(form, "GPU")
	return slices.Contains(compShareSizes, gpus) && formNumber(form, "CPU") == 16*gpus && slices.Contains([]int{64 << 10 * gpus, 94 << 10 * gpus}, formNumber(form, "Memory"))
}

// hourlyPrices are for a whole instance, in yuan: at this hour, and without the night's discount.
func hourlyPrices(perGPU, gpus int, chargeType string) (now, original float64) {
	original = float64(perGPU*gpus) / 1000
	if chargeType == "Spot" {
		original = float64(perGPU*gpus*(100-spotDiscount)) / 100_000
	}
	if hour := time.Now().In(beijing).Hour(); chargeType == "Postpay" && hour >= 1 && hour < 8 {
		return original * 0.9, original
	}
	return original, original
}

func (m *compShare) servePrice(form url.Values) (object, *retCode) {
	host, chargeType := m.pool(form), form.Get("ChargeType")
	if host == nil || !legalShape(form) {
		return nil, compShareBadParameter
	}
	now, original := hourlyPrices(host.Price, formNumber(form, "GPU"), chargeType)
	price := object{"ChargeType": chargeType, "Instance": now}
	if now < original {
		price["InstanceDiscountType"] = 1
	}
	return object{"PriceDetails": []object{price}, "OriginalPriceDetails": []object{{"ChargeType": chargeType, "Instance": original}}}, nil
}

// checkMachine checks what a capacity check and an order have in common.
func (m *compShare) checkMachine(form url.Values) (*Host, *retCode) {
	host, image := m.pool(form), form.Get("CompShareImageId")
	runs := func(i object) bool {
		return i["CompShareImageId"] == image && i["Status"] == "Available" && (i["ImageType"] == "App" || !slices.Contains(compSharePodZones, host.Region))
	}
	switch diskGB := formNumber(form, "Disks.0.Size"); {
	case host == nil, form.Get("MachineType") != "G", form.Get("MinimalCpuPlatform") != "Auto", !slices.ContainsFunc(compShareImages, runs),
		form.Get("Disks.0.IsBoot") != "true", form.Get("Disks.0.Type") != bootDiskIn(host.Region), diskGB <= 0, diskGB > compShareMaxDiskGB:
		return nil, compShareBadParameter
	case host.Unreadable:
		return nil, compShareServiceError
	case image == "compshareImage-cuda9":
		return nil, &retCode{226603, "所选镜像不支持该卡型，您可以换一个卡型重试"}
	}
	return host, nil
}

func (m *compShare) serveCapacity(form url.Values) (object, *retCode) {
	host, refused := m.checkMachine(form)
	if refused != nil || !form.Has("ChargeType") {
		return nil, cmp.Or(refused, compShareBadParameter)
	}
	m.polls++
	var specs []object
	for _, gpus := range compShareSizes {
		for _, memory := range []int{64, 94} {
			specs = append(specs, object{"Gpu": gpus, "Cpu": 16 * gpus, "Mem": memory * gpus, "ResourceEnough": m.idle(host) >= gpus})
		}
	}
	return object{"Specs": specs}, nil
}

func (m *compShare) serveOrder(form url.Values) (object, *retCode) {
	host, refused := m.checkMachine(form)
	gpus := formNumber(form, "GPU")
	switch {
	case refused != nil, !legalShape(form), len(form.Get("Name")) > 63:
		return nil, cmp.Or(refused, compShareBadParameter)
	case m.balance <= 0:
		return nil, compShareNoMoney
	case m.idle(host) < gpus:
		return nil, compShareSoldOut
	}
	instance := m.create(host, form.Get("Name"), form.Get("CompShareImageId"), gpus)
	m.chargeTypes[instance.ID] = cmp.Or(form.Get("ChargeType"), "Month")
	switch m.chargeTypes[instance.ID] {
	case "Postpay":
	case "Spot":
		instance.Discount = spotDiscount
	default: // a month, paid at once
		instance.Spent = float64(host.Price*gpus) / 1000 * 24 * 30
	}
	return object{"UHostIds": []string{instance.ID}}, nil
}
