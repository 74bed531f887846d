#include "analysis/evidence/counters/counter_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "analysis/evidence/counters/counter_text.h"
#include "analysis/evidence/counters/snapshot.h"
#include "analysis/evidence/text/scan.h"
#include "analysis/evidence/text/text_file.h"
#include "base/error.h"
#include "base/text.h"
#include "model/finding.h"

namespace rdmascope::evidence {
namespace {

constexpr std::size_t largest_counter_file = 64U << 20;
constexpr std::size_t most_files_in_folder = 100'000;
constexpr int deepest_folder = 12;
constexpr int deepest_json = 8;

std::string member_text(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_structured() || found->is_null()) return {};
  return found->is_string() ? found->get<std::string>() : found->dump();
}

void read_snapshot(const Json& snapshot, const std::string& name, Reading& into) {
  const std::string format = member_text(snapshot, snapshot_marker);
  if (format != std::to_string(snapshot_version)) {
    throw InputError{fmt::format(
        "{}: is a snapshot of version {}, and this release reads version {}", name,
        format.empty() ? "unknown" : printable(format.substr(0, 20)), snapshot_version)};
  }
  const auto parts = snapshot.find("parts");
  if (parts == snapshot.end() || !parts->is_array())
    throw InputError{name + R"(: the snapshot lacks its list of "parts")"};
  into.host_name = printable(member_text(snapshot, "host"));
  into.boot_id = printable(member_text(snapshot, "boot_id"));
  if (const auto time = exact_number(member_text(snapshot, "time_ns")); time && *time < latest_time)
    into.time = static_cast<Nanos>(*time);
  for (const Json& part : *parts) {
    const auto lines = part.find("lines");
    if (lines == part.end()) continue;
    CounterText text{into, fmt::format("{} ({})", name, printable(member_text(part, "source"))),
                     printable(member_text(part, "device"))};
    std::uint64_t number = 0;
    for (const Json& line : *lines) {
      if (line.is_string()) text.read_line(line.get_ref<const std::string&>(), ++number);
    }
  }
}

/// `rdma -j` gives an object for each line that `rdma` would print, with the same names.
void read_rdma_json(const Json& value, CounterText& text, std::uint64_t line, int depth = 0) {
  if (value.is_array() && depth < deepest_json) {
    for (const Json& item : value) read_rdma_json(item, text, line, depth + 1);
  }
  if (!value.is_object() || !value.contains("ifname")) return;
  std::string words =
      fmt::format("link {}/{}", member_text(value, "ifname"), member_text(value, "port"));
  for (const auto& member : value.items()) {
    const std::string& key = member.key();
    const Json& item = member.value();
    if (key == "ifname" || key == "port" || item.is_structured() || item.is_null()) continue;
    words += fmt::format(" {} {}", key, item.is_string() ? item.get<std::string>() : item.dump());
  }
  text.read_line(words, line);
}

/// A kernel's "[  12.3]" and a shell's "[root@gpu01 ~]#" do not open JSON.
bool opens_json(std::string_view text) {
  const std::string_view next = trimmed(text.substr(1, 256));
  if (next.empty()) return false;
  return text[0] == '{' ? next[0] == '"' : text[0] == '[' && contains("[]{", next.substr(0, 1));
}

/// Reads one value, and leaves `in` just past it.
Json parse_next_json(std::istream& in, const std::string& name, std::uint64_t line) {
  Json value;
  try {
    in >> value;
  } catch (const Json::exception& error) {
    const std::string_view cause = after(error.what(), "] ");
    throw InputError{fmt::format("{}:{}: the JSON that starts here is broken ({})", name, line,
                                 printable(cause.substr(0, cause.find("; last read"))))};
  }
  return value;
}

std::vector<std::filesystem::path> files_beneath(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  std::error_code error;
  std::error_code ignored;
  fs::recursive_directory_iterator walk{folder,
                                        fs::directory_options::follow_directory_symlink |
                                            fs::directory_options::skip_permission_denied,
                                        error};
  for (; !error && walk != fs::recursive_directory_iterator{}; walk.increment(error)) {
    const std::string name = walk->path().filename().string();
    // /sys/class/infiniband is made of links to devices, whose own links lead all over sysfs.
    const bool leads_away =
        walk->is_symlink(ignored) && (walk.depth() > 0 || name == "device" || name == "subsystem");
    if (leads_away || name.starts_with('.') || walk.depth() == deepest_folder)
      walk.disable_recursion_pending();
    if (walk->is_regular_file(ignored) && !name.starts_with('.')) files.push_back(walk->path());
    if (files.size() > most_files_in_folder) {
      throw InputError{fmt::format("{}: holds more than {} files", printable(folder),
                                   grouped(most_files_in_folder))};
    }
  }
  if (error) throw InputError{fmt::format("{}: {}", printable(folder), error.message())};
  std::sort(files.begin(), files.end());
  return files;
}

std::string counter_file_text(const std::string& path) {
  return read_text(open_bytes(path), input_name(path), largest_counter_file);
}

bool read_counter_folder(const std::string& folder, Reading& into) {
  bool recognised = false;
  for (const std::filesystem::path& file : files_beneath(folder)) {
    const std::string name = printable(file.string());
    std::string text;
    try {
      text = counter_file_text(file.string());
    } catch (const InputError& error) {
      // Many files of sysfs cannot be read, such as those of a port's unused GIDs.
      if (file.has_extension() || file.parent_path().string().ends_with("counters"))
        into.problems.emplace_back(error.what());
      continue;
    }
    const std::string_view value = trimmed(text);
    const bool one_value = value.find_first_of(" \n{") == std::string_view::npos &&
                           (!contains(value, ":") || leading_address(value));
    if (one_value) {
      // The folder's own name is no device's, and differs between the two readings.
      CounterText attribute{into, name};
      attribute.read_attribute(file.lexically_relative(folder).string(), value);
      recognised |= attribute.recognised();
    } else {
      recognised |= read_counter_file(text, name, into);
    }
  }
  return recognised;
}

/// A folder may hold one counter in several forms, and it must count once.
void drop_second_copies(Reading& reading) {
  const auto rank = [](const std::string& device) {
    return is_unnamed(device) ? 0 : contains(device, " set ") ? 1 : 2;
  };
  std::map<std::string, int> best;
  for (const auto& [key, sample] : reading.samples)
    best[key.counter] = std::max(best[key.counter], rank(key.device));
  std::erase_if(reading.samples, [&](const auto& entry) {
    return rank(entry.first.device) < best[entry.first.counter];
  });
}

}  // namespace

bool read_counter_file(std::string_view text, const std::string& name, Reading& into) {
  const std::string plain = plain_text(text);
  std::istringstream in{plain};
  CounterText lines{into, name};
  bool recognised = false;
  std::uint64_t number = 1;
  for (std::size_t at = 0; (at = plain.find_first_not_of(" \t", at)) != std::string::npos;) {
    const std::string_view rest = std::string_view{plain}.substr(at);
    std::size_t length = 0;
    if (opens_json(rest)) {
      in.seekg(static_cast<std::streamoff>(at));
      const Json value = parse_next_json(in, name, number);
      length =
          static_cast<std::size_t>(in.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)) - at;
      const bool is_snapshot = value.contains(snapshot_marker);
      is_snapshot ? read_snapshot(value, name, into) : read_rdma_json(value, lines, number);
      recognised |= is_snapshot || (value.is_array() && value.empty());
    } else {
      const std::string_view line = before(rest, "\r\n");
      if (line.size() <= longest_line) lines.read_line(line, number);
      length = std::min(line.size() + 1, rest.size());
    }
    number += static_cast<std::uint64_t>(std::count(rest.begin(), rest.begin() + length, '\n'));
    at += length;
  }
  return recognised || lines.recognised();
}

std::vector<std::string> files_of_reading(const std::string& path) {
  try {
    const std::vector<std::filesystem::path> files = files_beneath(path);
    return {files.begin(), files.end()};
  } catch (const InputError&) {
    return {path};
  }
}

Reading load_reading(const std::string& path) {
  Reading reading;
  std::error_code ignored;
  const bool recognised =
      std::filesystem::is_directory(path, ignored)
          ? read_counter_folder(path, reading)
          : read_counter_file(counter_file_text(path), input_name(path), reading);
  if (!recognised && !reading.problems.empty()) throw InputError{reading.problems.front()};
  if (!recognised) {
    throw InputError{
        input_name(path) +
        ": holds no counters in a form that can be read: a snapshot, sysfs, the output of rdma "
        "statistic, ethtool -S or SONiC's PFC commands, or Prometheus text"};
  }
  drop_second_copies(reading);
  return reading;
}

}  // namespace rdmascope::evidence
