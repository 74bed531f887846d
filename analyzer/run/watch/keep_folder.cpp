#include "run/watch/keep_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace rdmascope::watch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kept_prefix = "rdmascope-";
constexpr std::string_view temporary_suffix = ".tmp";

[[noreturn]] void fail_at(const fs::path& path, const std::string& cause) {
  throw InputError{fmt::format("{}: {}", printable(path.string()), cause)};
}

/// The number in "rdmascope-000012-20260301T120000Z-packet-loss.pcapng", or in its report's name.
std::optional<std::uint64_t> number_in(std::string_view name) {
  if (!name.starts_with(kept_prefix) || !(name.ends_with(".pcapng") || name.ends_with(".json")))
    return std::nullopt;
  name.remove_prefix(kept_prefix.size());
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  name.remove_prefix(end - name.data());
  constexpr std::string_view time = "-00000000T000000Z-";
  const auto fits = [](char pattern, char given) {
    return pattern == '0' ? given >= '0' && given <= '9' : given == pattern;
  };
  if (error != std::errc{} || name.size() < time.size() ||
      !std::equal(time.begin(), time.end(), name.begin(), fits))
    return std::nullopt;
  return number;
}

bool mentions_own_name(const fs::path& path) {
  std::string start(8 << 10, '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  return start.find(path.stem().string() + ".pcapng") != std::string::npos;
}

/// A file under a hidden name, which is removed unless it is given its real one.
class DraftFile : private std::streambuf {
 public:
  explicit DraftFile(fs::path destination)
      : destination_{std::move(destination)},
        path_{destination_.parent_path() /
              fmt::format(".{}{}", destination_.filename().string(), temporary_suffix)},
        // Payloads are not for everyone to read.
        descriptor_{open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640)} {
    if (descriptor_ < 0) fail();
    setp(buffer_.data(), buffer_.data() + buffer_.size());
    stream_.exceptions(std::ios::badbit);
  }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile() override {
    close(descriptor_);
    unlink(path_.c_str());
  }

  std::ostream& stream() { return stream_; }
  void finish() {
    drain();
    if (fsync(descriptor_) != 0) fail();
  }
  void commit() {
    if (rename(path_.c_str(), destination_.c_str()) != 0) fail();
  }

 private:
  int_type overflow(int_type character) override {
    drain();
    return character == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(character));
  }
  void drain() {
    for (const char* at = pbase(); at != pptr();) {
      const ssize_t count = write(descriptor_, at, pptr() - at);
      if (count < 0 && errno != EINTR) fail();
      at += std::max<ssize_t>(count, 0);
    }
    setp(buffer_.data(), buffer_.data() + buffer_.size());
  }
  [[noreturn]] void fail() const { fail_at(destination_, std::strerror(errno)); }

  fs::path destination_;
  fs::path path_;
  std::vector<char> buffer_ = std::vector<char>(1 << 18);
  std::ostream stream_{this};
  int descriptor_;
};

}  // namespace

KeepFolder::KeepFolder(const std::string& path, std::uint64_t quota) : quota_{quota} {
  std::error_code error;
  path_ = fs::absolute(path, error).lexically_normal();
  if (!error) fs::create_directories(path_, error);
  if (error) fail_at(path, "cannot be used as a folder: " + error.message());
  if (access(path_.c_str(), W_OK | X_OK) != 0) fail_at(path, std::strerror(errno));
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0) fail_at(path, std::strerror(errno));
  // Some network file systems have no locks, and are used without.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    fail_at(path, "another watch keeps its captures there; give each a folder of its own");
  }
  for (const Entry& entry : list()) {
    if (entry.temporary) fs::remove(entry.path, error);
  }
}

KeepFolder::~KeepFolder() { close(lock_); }

std::vector<KeepFolder::Entry> KeepFolder::list() const {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator each{path_, error}, end; each != end; each.increment(error)) {
    std::string name = each->path().filename().string();
    const bool temporary = name.starts_with('.') && name.ends_with(temporary_suffix);
    if (temporary) name = name.substr(1, name.size() - 1 - temporary_suffix.size());
    if (const auto number = number_in(name)) entries.push_back({each->path(), *number, temporary});
  }
  // A capture goes before its report, so that none is ever without one.
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.number, b.path) < std::tie(b.number, a.path);
  });
  return entries;
}

std::string KeepFolder::next_name(Nanos time, std::string_view label) {
  // Numbers tell the order, since the times of a replay or of a wrong clock do not.
  const std::vector<Entry> entries = list();
  last_number_ = std::max(last_number_, entries.empty() ? 0 : entries.back().number) + 1;
  std::string stamp = utc_time(time);
  stamp.erase(std::min(stamp.find_first_of(".Z"), stamp.size()));
  std::erase_if(stamp, [](char each) { return each == '-' || each == ':'; });
  return fmt::format("{}{:06}-{}Z-{}.pcapng", kept_prefix, last_number_, stamp, label);
}

void KeepFolder::make_room(std::uint64_t size) const {
  std::vector<std::pair<Entry, std::uint64_t>> ours;
  std::error_code error;
  for (Entry& entry : list()) {
    if (entry.temporary || !fs::is_regular_file(fs::symlink_status(entry.path, error)) ||
        !mentions_own_name(entry.path))
      continue;
    const std::uint64_t bytes = fs::file_size(entry.path, error);
    if (error) continue;
    size += bytes;
    ours.emplace_back(std::move(entry), bytes);
  }
  std::optional<std::uint64_t> removed;
  for (const auto& [entry, bytes] : ours) {
    if (size <= quota_ && entry.number != removed) return;
    fs::remove(entry.path, error);
    if (error) fail_at(entry.path, "cannot be removed to keep the quota: " + error.message());
    size -= bytes;
    removed = entry.number;
  }
}

std::pair<std::string, std::string> KeepFolder::save(
    const std::string& name, std::uint64_t size,
    const std::function<void(std::ostream&)>& write_capture, const std::string& report) {
  const fs::path capture_path = path_ / name;
  const fs::path report_path = fs::path{capture_path}.replace_extension(".json");
  size += report.size();
  if (size > quota_) {
    fail_at(capture_path, fmt::format("with its report it takes {}, which is more than the quota",
                                      human_bytes(static_cast<double>(size))));
  }
  // Somebody may have cleared up by removing the whole folder.
  std::error_code ignored;
  fs::create_directories(path_, ignored);
  make_room(size);
  DraftFile capture_file{capture_path};
  write_capture(capture_file.stream());
  capture_file.finish();
  DraftFile report_file{report_path};
  report_file.stream() << report;
  report_file.finish();
  report_file.commit();
  capture_file.commit();
  fsync(lock_);
  return {capture_path.string(), report_path.string()};
}

}  // namespace rdmascope::watch
