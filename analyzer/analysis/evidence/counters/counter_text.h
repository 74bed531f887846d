// Reads what the tools print: rdma, ethtool, grep over sysfs, dcb, mlnx_qos, ibv_devinfo, nstat,
// SONiC's show commands and Prometheus exporters. One file may hold the output of several.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/evidence/counters/reading.h"

namespace rdmascope::evidence {

class CounterText {
 public:
  /// `file` stands for the text in messages. `device` is the one that it is about, if that is known
  /// from elsewhere.
  CounterText(Reading& into, std::string file, std::string device = {})
      : into_{into}, file_{std::move(file)}, device_{std::move(device)} {}

  /// Throws InputError if the text holds two readings of one counter, or too many counters.
  void read_line(std::string_view line, std::uint64_t number);
  /// The contents of a file in sysfs.
  void read_attribute(std::string_view path, std::string_view value);
  /// Whether anything so far was in a form that we read.
  bool recognised() const { return recognised_; }

 private:
  using Words = std::span<const std::string_view>;
  enum class Form : std::uint8_t { none, rdma, sysfs, ethtool, pauses, watchdog, prometheus };

  bool read_heading(std::string_view line, Words words);
  bool read_settings(std::string_view line, Words words);
  bool read_metric(std::string_view line);
  bool read_switch_row(Words words);
  void read_link(Words words);
  void read_qp(const std::string& device, Words words);
  void read_pairs(Words words);

  void add(Form form, const std::string& device, std::string_view name, std::string_view value);
  DeviceSettings& settings(const std::string& device);
  void complain(std::string_view problem);

  Reading& into_;
  std::string file_;
  std::string device_;
  std::uint64_t line_ = 0;
  bool recognised_ = false;
  /// The table that the latest heading opened, and what that heading said.
  Form table_ = Form::none;
  std::string table_device_;
  std::vector<std::string> columns_;
  /// The words of a name whose value has not come yet, since irdma's names have spaces.
  std::string unfinished_name_;
  std::string adapter_;
  /// The file whose contents the next line holds.
  std::string headed_file_;
  /// By form, device and name, the values that this text has given.
  std::map<std::tuple<Form, std::string, std::string>, std::uint64_t> seen_;
};

}  // namespace rdmascope::evidence
