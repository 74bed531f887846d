#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"

namespace rdmascope::watch {

/// The folder of saved captures. A file appears there whole or not at all, and the oldest go to
/// keep within a quota. A file is ours only if it has a name of our form and mentions that name
/// near its start, so one that is renamed or replaced is left alone.
class KeepFolder {
 public:
  /// Makes the folder, locks it, and removes what a killed watch left half written. Throws
  /// InputError.
  KeepFolder(const std::string& path, std::uint64_t quota);
  KeepFolder(const KeepFolder&) = delete;
  KeepFolder& operator=(const KeepFolder&) = delete;
  ~KeepFolder();

  /// The name of the next capture. `label` is a rule's id, or the like.
  std::string next_name(Nanos time, std::string_view label);
  /// Writes a capture of at most `size` bytes, with its report beside it, and returns the paths of
  /// both. Each must mention `name` near its start. Throws InputError.
  std::pair<std::string, std::string> save(const std::string& name, std::uint64_t size,
                                           const std::function<void(std::ostream&)>& write_capture,
                                           const std::string& report);

 private:
  struct Entry {
    std::filesystem::path path;
    std::uint64_t number = 0;
    bool temporary = false;
  };

  /// Those with a name of our form, the oldest first.
  std::vector<Entry> list() const;
  void make_room(std::uint64_t size) const;

  std::filesystem::path path_;
  std::uint64_t quota_;
  int lock_ = -1;
  std::uint64_t last_number_ = 0;
};

}  // namespace rdmascope::watch
