package sandbox

import "strconv"

var autoDLRegions = []struct{ sign, name string }{
	{"west-B", "西北B区"}, {"west-C", "西北B区"}, {"bj-B1", "北京B区"}, {"cq-A1", "重庆A区"}, {"wave-A", "潮汐算力"},
}

var autoDLModels = []struct {
	name, series string
	gib, price   int
}{
	{"RTX 4090", "NVIDIA-Ada", 24, 1880},
	{"RTX 4090D", "NVIDIA-Ada", 24, 1780},
	{"RTX 3090", "NVIDIA-Ampere", 24, 1320},
	{"RTX 5090", "NVIDIA-Blackwell", 32, 2780},
	{"vGPU-48GB", "NVIDIA-Ada", 48, 2880},
	{"A100-PCIE-40GB", "NVIDIA-Ampere", 40, 3280},
	{"V100-32GB", "NVIDIA-Volta", 32, 1880},
}

var baseImages = []struct{ id, framework, version, python, cuda string }{
	{"base-image-torch200", "PyTorch", "2.0.0", "3.8(ubuntu20.04)", "11.8"},
	{"base-image-torch2a0", "PyTorch", "2.10.0", "3.12(ubuntu22.04)", "12.8"},
	{"base-image-torch2c0", "PyTorch", "2.12.0", "3.12(ubuntu22.04)", "13.0"},
	{"base-image-torch251", "PyTorch", "2.5.1", "3.12(ubuntu22.04)", "12.4"},
	{"base-image-conda310", "Miniconda", "conda3", "3.10(ubuntu22.04)", "11.8"},
}

const privateImage = "image-0a1b2c3d4e"

func regionName(sign string) string {
	for _, r := range autoDLRegions {
		if r.sign == sign {
			return r.name
		}
	}
	return ""
}

func memoryGiB(model string) int {
	for _, m := range autoDLModels {
		if m.name == model {
			return m.gib
		}
	}
	return 0
}

func imageCUDA(base, private string) (float64, bool) {
	for _, image := range baseImages {
		if image.id == base && private == "" {
			cuda, err := strconv.ParseFloat(image.cuda, 64)
			return cuda, err == nil
		}
	}
	return 12.1, base == "" && private == privateImage
}

func (*AutoDL) serveRegions(consoleRequest) (any, *refusal) {
	var rows []object
	for _, r := range autoDLRegions {
		rows = append(rows, object{"region_sign": r.sign, "region_name": r.name})
	}
	return rows, nil
}

func (*AutoDL) serveModels(consoleRequest) (any, *refusal) {
	rows := []object{{"gpu_name": "CPU", "gpu_memory": 0, "chip_corp": "cpu"}}
	for _, m := range autoDLModels {
		rows = append(rows, object{"gpu_name": m.name, "gpu_memory": int64(m.gib) << 30, "gpu_series_type": m.series, "chip_corp": "nvidia"})
	}
	return rows, nil
}

func (*AutoDL) serveImages(consoleRequest) (any, *refusal) {
	var tree []object
	for _, image := range baseImages {
		node := object{"label_name": object{"uuid": image.id, "v": image.cuda, "chip_corp": "nvidia", "cpu_arch": "x86"}, "children": nil}
		for _, label := range []string{image.python, image.version, image.framework} {
			node = object{"label_name": label, "children": []object{node}}
		}
		tree = append(tree, node)
	}
	return tree, nil
}

func (*AutoDL) servePrivateImages(consoleRequest) (any, *refusal) {
	return []object{{"image_uuid": privateImage, "name": "我的镜像", "cuda_v": 12.1}}, nil
}
