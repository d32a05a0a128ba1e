# The built-in tariff autodl-4090, as a file to copy and change.
version: 1
timezone: Asia/Shanghai
currency: CNY
periods:
  - {from: "00:00", factor: 1.1, base: 1.2}
  - {from: "08:00", factor: 1.3, base: 2.8}
  - {from: "19:00", factor: 1.2, base: 2.0}
