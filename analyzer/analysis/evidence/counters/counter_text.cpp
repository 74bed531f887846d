#include "analysis/evidence/counters/counter_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/evidence/counters/names.h"
#include "analysis/evidence/text/scan.h"
#include "base/error.h"
#include "base/text.h"

namespace rdmascope::evidence {
namespace {

constexpr std::size_t most_samples = 200'000;
constexpr std::size_t most_unnamed_devices = 256;
constexpr std::size_t most_listed_qps = 500'000;
constexpr std::size_t most_problems = 8;
constexpr std::size_t longest_name = 128;

/// Other values may be gauges, which fall with no reset.
bool counts_traffic(std::string_view name) {
  const std::string letters = folded(name);
  return letters.ends_with("pkts") || letters.ends_with("packets") || letters.ends_with("bytes") ||
         letters.ends_with("octets") || letters.ends_with("requests");
}

/// ethtool uses these names for the Ethernet side of the NIC, and an RDMA driver for other events.
bool means_otherwise_in_ethtool(std::string_view name) {
  return name == "rx_out_of_buffer" || name == "crc_errors" || name == "rx_pkts";
}

/// "26", or one of the names that dcb prints: "AF31", "CS6", "EF".
std::optional<std::uint64_t> dscp_named(std::string_view name) {
  if (name == "EF") return 46;
  if (name == "default") return 0;
  const auto digits = exact_number(name.substr(std::min<std::size_t>(2, name.size())));
  if (name.starts_with("CS") && digits) return *digits * 8;
  if (name.starts_with("AF") && digits) return *digits / 10 * 8 + *digits % 10 * 2;
  return exact_number(name);
}

/// Prometheus has only floating-point numbers: "1.2e+06".
std::string metric_digits(std::string_view value) {
  double real = 0;
  if (exact_number(value) || !absl::SimpleAtod(std::string{value}, &real) ||
      real != std::floor(real))
    return std::string{value};
  return real == 0x1p64 ? std::to_string(UINT64_MAX) : fmt::format("{:.0f}", real);
}

std::optional<Nanos> time_in_units(std::string_view text, Nanos unit) {
  double count = 0;
  if (!absl::SimpleAtod(std::string{text}, &count)) return std::nullopt;
  const double time = count * static_cast<double>(unit);
  return time > 0 && time < latest_time ? std::optional{static_cast<Nanos>(time)} : std::nullopt;
}

/// The word after `key`.
std::string_view value_among(std::span<const std::string_view> words, std::string_view key) {
  const auto found = std::find(words.begin(), words.end(), key);
  return words.end() - found < 2 ? std::string_view{} : found[1];
}

}  // namespace

void CounterText::read_line(std::string_view line, std::uint64_t number) {
  line_ = number;
  line = trimmed(line);
  const std::vector<std::string_view> words = words_of(line);
  if (words.empty() || read_metric(line) || line.starts_with('#')) return;
  if (read_heading(line, words) || read_settings(line, words) || read_switch_row(words)) return;
  // Given several files, head and tail put each one's name above it.
  if (line.starts_with("==> ") && line.ends_with(" <==") && words.size() >= 3) {
    headed_file_ = line.substr(4, line.size() - 8);
    return;
  }
  if (const std::string path = std::exchange(headed_file_, {}); !path.empty() && words.size() == 1)
    return read_attribute(path, line);
  const std::size_t colon = line.find(':');
  if (colon != std::string_view::npos) {
    const std::string_view name = trimmed(line.substr(0, colon));
    const std::string_view value = trimmed(line.substr(colon + 1));
    // grep prints a path and no space, and ethtool a name and a space.
    if (contains(name, "/") || value.size() + colon + 1 == line.size()) {
      // perfquery fills the way to each value with dots.
      read_attribute(name, value.substr(std::min(value.find_first_not_of('.'), value.size())));
    } else {
      add(Form::ethtool, table_ == Form::ethtool ? table_device_ : device_, name, value);
    }
  } else if (table_ == Form::rdma && !words[0].ends_with('$') && !words[0].ends_with('#')) {
    read_pairs(words);
  } else if (const auto pair = words_of(line, " \t="); pair.size() >= 2) {
    // A shell loop prints a name or a path, and its value.
    if (counter_named(pair[0])) {
      add(Form::none, device_, pair[0], pair[1]);
    } else if (pair.size() == 2 && contains(pair[0], "counters/")) {
      read_attribute(pair[0], pair[1]);
    }
  }
}

bool CounterText::read_heading(std::string_view line, Words words) {
  const auto open = [&](Form table, std::string device) {
    table_ = table;
    table_device_ = std::move(device);
    unfinished_name_.clear();
    return recognised_ = true;
  };
  if (words[0] == "link" && words.size() >= 2 && contains(words[1], "/")) {
    open(Form::rdma, printable(words[1]));
    read_link(words.subspan(2));
    return true;
  }
  if (line == "NIC statistics:") return open(Form::ethtool, device_);
  if (words[0] == "hca_id:" && words.size() == 2) {
    adapter_ = printable(words[1]);
    return open(Form::ethtool, adapter_);
  }
  if (words[0] == "port:" && words.size() == 2 && !adapter_.empty())
    return open(Form::ethtool, adapter_ + "/" + printable(words[1]));
  if (words[0] == "QUEUE" && contains(line, "DETECTED/RESTORED")) {
    into_.has_watchdog_table = true;
    return open(Form::watchdog, "");
  }
  if (words[0] != "Port" || words.size() < 3 || !words[2].starts_with("PFC")) return false;
  columns_.clear();
  for (const std::string_view column : words.subspan(2))
    columns_.push_back(fmt::format("Port {:.8} {:.8}", words[1], column));
  return open(Form::pauses, "");
}

bool CounterText::read_settings(std::string_view line, Words words) {
  const auto map_dscp = [&](std::optional<std::uint64_t> dscp,
                            std::optional<std::uint64_t> priority) {
    if (!dscp || !priority || *dscp >= dscp_count || *priority >= priority_count) return;
    settings(device_).dscp_to_priority[static_cast<std::uint8_t>(*dscp)] =
        static_cast<std::uint8_t>(*priority);
  };
  if (words.size() == 1 + priority_count && (words[0] == "prio-pfc" || words[0] == "enabled")) {
    auto& pfc = settings(device_).pfc.emplace();
    for (std::uint8_t priority = 0; priority < priority_count; ++priority) {
      const std::string_view state = words[1 + priority];
      if (state == "1" || state.ends_with(":on")) pfc.insert(priority);
    }
  } else if (words[0] == "dscp-prio") {
    for (const std::string_view pair : words.subspan(1))
      map_dscp(dscp_named(before(pair, ":")), exact_number(after(pair, ":")));
  } else if (words[0].starts_with("prio:") && contains(line, "dscp:")) {
    for (const std::string_view dscp : words_of(after(line, "dscp:"), ", "))
      map_dscp(exact_number(dscp), exact_number(after(words[0], ":")));
  } else if (line.starts_with("Priority trust state:")) {
    settings(device_).trust = words.back() == "dscp" ? Trust::dscp : Trust::pcp;
  } else {
    return false;
  }
  return recognised_ = true;
}

bool CounterText::read_metric(std::string_view line) {
  const std::string_view metric = before(line, "{ \t:");
  const bool labelled = line.substr(metric.size()).starts_with('{');
  if (!metric.starts_with("node_") && !(labelled && metric.starts_with("rdma_"))) return false;
  const std::size_t end = labelled ? line.rfind('}') : metric.size();
  if (end == std::string_view::npos || end == line.size() || line[end] == ':') return false;
  const std::vector<std::string_view> numbers = words_of(line.substr(end + 1));
  if (numbers.empty()) return false;
  recognised_ = true;
  if (metric == "node_time_seconds") into_.time = time_in_units(numbers[0], second);
  const std::string_view labels = after(line.substr(0, end), "{");
  const std::string name = name_behind_metric(metric, labels);
  if (name.empty() || numbers[0] == "NaN") return true;
  if (numbers.size() > 1) into_.time = time_in_units(numbers[1], millisecond);
  std::string device = printable(metric_label(labels, "device"));
  if (const std::string_view port = metric_label(labels, "port"); !port.empty())
    device += "/" + printable(port);
  add(metric.starts_with("node_ethtool") ? Form::ethtool : Form::prometheus, device, name,
      metric_digits(numbers[0]));
  return true;
}

bool CounterText::read_switch_row(Words words) {
  if (words[0].starts_with("--")) return true;
  if (table_ == Form::pauses && words.size() >= 2 &&
      (words[1] == "N/A" || absl::ascii_isdigit(words[1][0])) && !contains(words[0], ":")) {
    if (words.size() != columns_.size() + 1) {
      complain("the row does not have a value for each column");
      return true;
    }
    for (std::size_t i = 0; i < columns_.size(); ++i)
      add(Form::pauses, printable(words[0]), columns_[i], words[i + 1]);
    return true;
  }
  const auto priority = exact_number(after(words[0], ":"));
  if (table_ != Form::watchdog || words.size() < 4 || !priority || *priority >= priority_count)
    return false;
  const std::string port = printable(before(words[0], ":"));
  add(Form::watchdog, port, fmt::format("Queue {} storms detected", *priority),
      before(words[2], "/"));
  add(Form::watchdog, port, fmt::format("Queue {} TX drops", *priority), after(words[3], "/"));
  if (words[1] == "stormed") into_.stormed.emplace(port, static_cast<std::uint8_t>(*priority));
  return true;
}

void CounterText::read_link(Words words) {
  if (!value_among(words, "lqpn").empty()) {
    read_qp(table_device_, words);
  } else if (const std::string_view name = value_among(words, "netdev"); !name.empty()) {
    settings(table_device_).interface = printable(name);
  } else {
    // The counts of a set of QPs are part of their port's.
    if (const std::string_view set = value_among(words, "cntn"); !set.empty())
      table_device_ += " set " + printable(set);
    return read_pairs(words);
  }
  table_ = Form::none;
}

void CounterText::read_qp(const std::string& device, Words words) {
  constexpr std::uint64_t largest_qp = 0xffffff;
  const auto local = exact_number(value_among(words, "lqpn"));
  const auto remote = exact_number(value_among(words, "rqpn"));
  if (!local || *local > largest_qp) return complain("lqpn is not a QP number");
  if (into_.qps.size() == most_listed_qps)
    throw InputError{fmt::format("{}: lists more than {} QPs", file_, grouped(most_listed_qps))};
  ListedQp qp{.device = device,
              .local = static_cast<std::uint32_t>(*local),
              .state = printable(value_among(words, "state")),
              .pid = exact_number(value_among(words, "pid")),
              .process = printable(value_among(words, "comm"))};
  if (remote && *remote != 0 && *remote <= largest_qp)
    qp.remote = static_cast<std::uint32_t>(*remote);
  into_.qps.push_back(std::move(qp));
}

void CounterText::read_pairs(Words words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "comm" || word == "type" || word == "qp-type" || word == "LQPN:") {
      ++i;
    } else if (const auto known = counter_named(word); known && contains(word, "_") &&
                                                       i + 1 < words.size() &&
                                                       !absl::ascii_isdigit(words[i + 1][0])) {
      // The value is damaged, and must not become part of the next name.
      add(Form::rdma, table_device_, word, words[i + 1]);
      if (!contains(words[i + 1], "_")) ++i;
      unfinished_name_.clear();
    } else if (absl::ascii_isdigit(word[0]) || word[0] == '-') {
      add(Form::rdma, table_device_, std::exchange(unfinished_name_, {}), word);
    } else if (contains(word, "_") || unfinished_name_.empty() ||
               unfinished_name_.size() > longest_name) {
      unfinished_name_ = word;
    } else {
      unfinished_name_.append(" ").append(word);
    }
  }
}

void CounterText::read_attribute(std::string_view path, std::string_view value) {
  const std::vector<std::string_view> steps = words_of(path, "/");
  if (steps.empty()) return;
  // The step that is `back` from the file's own name.
  const auto step = [&](std::size_t back) {
    return back < steps.size() ? steps[steps.size() - 1 - back] : std::string_view{};
  };
  std::string device = device_;
  for (std::size_t back = 1; back <= 4; ++back) {
    if (step(back) == "ports" && step(back + 1).size() > 2)
      device = printable(fmt::format("{}/{}", step(back + 1), step(back - 1)));
  }
  if (step(2) == "net" || step(3) == "infiniband")
    device = printable(step(2) == "net" ? step(1) : step(2));

  if (step(1) == "gids") {
    if (const auto gid = leading_address(value); gid && gid->low() != 0)
      settings(device).addresses.insert(*gid);
  } else if (step(0) == "lid") {
    if (const auto lid = exact_number(value); lid && *lid != 0 && *lid < 0xc000)
      settings(device).addresses.insert(Address::lid(static_cast<std::uint16_t>(*lid)));
  } else if (step(1) == "ndevs") {
    // Later entries may be VLANs on top of the first.
    if (step(0) == "0") settings(device).interface = printable(value);
  } else if (step(1).starts_with("cm_")) {
    add(Form::sysfs, device, fmt::format("{}/{}", step(1), step(0)), value);
  } else {
    recognised_ |= step(1).ends_with("counters");
    add(Form::sysfs, device, step(0), value);
  }
}

void CounterText::add(Form form, const std::string& device, std::string_view name,
                      std::string_view value) {
  if (name.size() > longest_name) return;
  std::optional<KnownCounter> known = counter_named(name);
  if (form == Form::ethtool && means_otherwise_in_ethtool(name)) known.reset();
  if ((!known && !counts_traffic(name)) || value.starts_with("N/A")) return;
  const std::optional<std::uint64_t> number = exact_number(value);
  if (!number) {
    if (known) complain(fmt::format("{} is '{}', which is not a count", name, value.substr(0, 40)));
    return;
  }
  recognised_ |= known.has_value();
  if (into_.samples.size() == most_samples || seen_.size() == most_samples)
    throw InputError{fmt::format("{}: has more than {} counters", file_, grouped(most_samples))};
  SampleKey key{known ? std::string{kind_of(known->id).key} : folded(name),
                known ? known->priority : std::nullopt, device};
  if (device.empty()) {
    for (std::size_t table = 1; table == 1 || into_.samples.contains(key); ++table) {
      if (table > most_unnamed_devices) return complain("too many devices have no name");
      key.device = fmt::format("#{}", table);
    }
  } else if (const auto earlier = seen_.emplace(std::tuple{form, device, name}, *number).first;
             known && earlier->second != *number) {
    // Counts of traffic may differ only in a label, such as their direction, and any one will do.
    throw InputError{fmt::format(
        "{}:{}: {} of {} is there twice, as {} and {}; keep each host and each moment in a file of "
        "its own",
        file_, line_, printable(name), device, grouped(earlier->second), grouped(*number))};
  }
  into_.samples.emplace(std::move(key), Sample{known ? std::optional{known->id} : std::nullopt,
                                               printable(name), *number});
}

DeviceSettings& CounterText::settings(const std::string& device) {
  recognised_ = true;
  return into_.devices[device.empty() ? "#1" : device];
}

void CounterText::complain(std::string_view problem) {
  if (into_.problems.size() >= most_problems) return;
  into_.problems.push_back(line_ == 0 ? fmt::format("{}: {}", file_, printable(problem))
                                      : fmt::format("{}:{}: {}", file_, line_, printable(problem)));
}

}  // namespace rdmascope::evidence
