#include "analysis/evidence/counters/snapshot.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "analysis/evidence/counters/tool_output.h"
#include "analysis/evidence/text/scan.h"
#include "base/text.h"
#include "model/finding.h"
#include "version.h"

namespace rdmascope::evidence {
namespace {

using SysfsPath = std::filesystem::path;

std::vector<SysfsPath> entries_of(const SysfsPath& folder) {
  std::vector<SysfsPath> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at{folder, error};
       !error && at != std::filesystem::directory_iterator{}; at.increment(error))
    entries.push_back(at->path());
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// The first line of a file. Without one, errno says why.
std::optional<std::string> attribute_of(const SysfsPath& file) {
  errno = 0;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> in{std::fopen(file.c_str(), "re"),
                                                           std::fclose};
  char line[256];
  if (!in || std::fgets(line, sizeof line, in.get()) == nullptr) return std::nullopt;
  return std::string{trimmed(line)};
}

class SnapshotTaker {
 public:
  explicit SnapshotTaker(const std::string& sysfs) : classes_{SysfsPath{sysfs} / "class"} {}

  Snapshot take() {
    const Nanos now =
        std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
    const std::vector<SysfsPath> devices = entries_of(classes_ / "infiniband");
    if (devices.empty()) miss((classes_ / "infiniband").string(), "there is no RDMA device");
    for (const SysfsPath& device : devices) add_device(device);
    for (const std::string& interface : interfaces_) add_interface(interface);
    parts_.push_back({{"source", "sysfs"}, {"lines", attributes_}});
    if (!devices.empty()) {
      add_tool({"rdma", "resource", "show", "qp"}, "the QPs");
      add_tool({"ibv_devinfo", "-v"}, "the counts of wrong P_Keys and Q_Keys");
    }
    for (const std::string& name : interfaces_) {
      add_tool({"ethtool", "-S", name}, "the pause and discard counters of " + name, name);
      add_tool({"dcb", "pfc", "show", "dev", name}, "the PFC settings of " + name, name);
      add_tool({"dcb", "app", "show", "dev", name}, "the DSCP map of " + name, name);
    }
    utsname system{};
    uname(&system);
    const std::string host = system.nodename;
    const Json snapshot{{snapshot_marker, snapshot_version},
                        {"version", version},
                        {"host", host == "(none)" || host == "localhost" ? "" : host},
                        {"kernel", std::string{system.release}},
                        {"boot_id", attribute_of("/proc/sys/kernel/random/boot_id").value_or("")},
                        {"time", utc_time(now)},
                        {"time_ns", now},
                        {"unread", unread_},
                        {"parts", parts_}};
    return {snapshot.dump(1, ' ', true, Json::error_handler_t::replace) + '\n', unread_};
  }

 private:
  void add_device(const SysfsPath& device) {
    for (const char* name : {"fw_ver", "hca_type", "board_id", "node_guid"})
      add_attribute(device / name);
    add_counters(device / "hw_counters");
    for (const SysfsPath& port : entries_of(device / "ports")) {
      for (const char* name : {"state", "phys_state", "rate", "link_layer", "lid"})
        add_attribute(port / name);
      const std::size_t earlier = attributes_.size();
      add_counters(port / "counters");
      add_counters(port / "hw_counters");
      if (attributes_.size() == earlier) miss("the counters of " + port.string(), "it has none");
      for (const char* name : {"cm_tx_retries", "cm_rx_msgs"}) add_counters(port / name);
      for (const SysfsPath& gid : entries_of(port / "gids")) {
        // Most entries of the table are empty.
        const auto address = leading_address(attribute_of(gid).value_or(""));
        if (!address || (address->is_link_local() && address->low() == 0)) continue;
        add_attribute(gid);
        add_attribute(port / "gid_attrs/types" / gid.filename());
        add_attribute(port / "gid_attrs/ndevs" / gid.filename());
      }
      // The name becomes an argument of the tools, so it must not look like an option.
      const std::string interface = attribute_of(port / "gid_attrs/ndevs/0").value_or("");
      if (!interface.empty() && !interface.starts_with('-')) interfaces_.insert(interface);
    }
    add_attribute(device / "tc/1/traffic_class");
  }

  void add_interface(const std::string& name) {
    const SysfsPath interface = classes_ / "net" / name;
    for (const char* each : {"mtu", "speed", "carrier_down_count", "ecn/roce_np/cnp_dscp"})
      add_attribute(interface / each);
    for (const char* folder : {"ecn/roce_np/enable", "ecn/roce_rp/enable"})
      add_counters(interface / folder);
  }

  /// Drivers differ in the attributes that they have, so a missing one is no news.
  bool add_attribute(const SysfsPath& file) {
    const std::optional<std::string> value = attribute_of(file);
    if (value)
      attributes_.push_back(
          fmt::format("{}:{}", file.lexically_relative(classes_).string(), *value));
    return value.has_value();
  }

  void add_counters(const SysfsPath& folder) {
    std::vector<std::string> failed;
    std::string cause;
    for (const SysfsPath& file : entries_of(folder)) {
      if (add_attribute(file)) continue;
      cause = errno == 0 ? "it is empty" : std::strerror(errno);
      failed.push_back(file.filename().string());
    }
    if (!failed.empty()) miss(fmt::format("{} in {}", listed(failed), folder.string()), cause);
  }

  void add_tool(const std::vector<std::string>& command, const std::string& subject,
                const std::string& device = {}) {
    const std::string source = fmt::format("{}", fmt::join(command, " "));
    const ToolOutput output = run_tool(command);
    if (!output.failure.empty())
      return miss(fmt::format("{} ({})", subject, source), output.failure);
    Json lines = Json::array();
    for (const std::string_view line : words_of(output.text, "\n")) {
      // Each of a port's hundreds of GIDs is in sysfs already.
      if (!trimmed(line).starts_with("GID[")) lines.push_back(std::string{line});
    }
    parts_.push_back({{"source", source}, {"device", device}, {"lines", std::move(lines)}});
  }

  void miss(const std::string& subject, const std::string& cause) {
    unread_.push_back(printable(subject + ": " + cause));
  }

  SysfsPath classes_;
  std::set<std::string> interfaces_;
  std::vector<std::string> attributes_;
  Json parts_ = Json::array();
  std::vector<std::string> unread_;
};

}  // namespace

Snapshot take_snapshot(const std::string& sysfs) { return SnapshotTaker{sysfs}.take(); }

}  // namespace rdmascope::evidence
