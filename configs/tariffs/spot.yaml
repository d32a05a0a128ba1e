# The built-in tariff spot, as a file to copy and change.
# A period without a base multiplies the market's minimum bid.
version: 1
timezone: Asia/Shanghai
periods:
  - {from: "00:00", factor: 1.1}
  - {from: "08:00", factor: 1.3}
  - {from: "19:00", factor: 1.2}
