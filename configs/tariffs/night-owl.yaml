# A tariff: the most to pay per GPU-hour, by time of day.
#
#   snipe bid --tariff configs/tariffs/night-owl.yaml
#   snipe --type 4090 --tariff configs/tariffs/night-owl.yaml -- python train.py
version: 1
timezone: Asia/Shanghai # whose clock the periods follow, wherever snipe runs
currency: CNY
periods:
  # Each period lasts until the next begins. This one runs across midnight.
  - {from: "22:30", base: 2.2}
  # The limit is base × factor; factor defaults to 1.
  - {from: "07:00", base: 1.8, factor: 1.05}
