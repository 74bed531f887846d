#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "analysis/evidence/logs/logs.h"
#include "analysis/evidence/logs/phrase_finder.h"
#include "analysis/evidence/logs/wordings.h"
#include "capture/byte_stream.h"

namespace rdmascope::evidence {

/// Past this many errors, flushes and repeats are only counted.
inline constexpr std::size_t most_log_events_of_any_kind = 2'000;
inline constexpr std::size_t most_log_events = 10'000;
inline constexpr std::size_t most_log_processes = 100'000;
inline constexpr std::size_t most_log_qps = 500'000;

/// Reads logs one after another, in memory that those caps bound.
class LogReader {
 public:
  /// Throws InputError if nothing of it can be read.
  void read(std::unique_ptr<ByteStream> bytes, const std::string& path);
  /// Reads text that was pasted.
  void read_pasted(std::string_view text);
  Logs finish() && { return std::move(logs_); }

 private:
  void read_line(std::string_view line, std::uint64_t number);
  void read_messages(std::string_view line, std::uint64_t number);
  /// Returns whether the message is an error, or a part of one.
  bool read_message(std::string_view line, PhraseFinder::Match match, std::uint64_t number);
  void add_error(Statement said, const LogMessage& message, std::uint64_t number);
  void add_to_roster(const Statement& said, const LogMessage& message);
  LogProcess* process_of(const LogAuthor& author);

  Logs logs_;
  /// By author and thread, the event whose second line has yet to come; `left_out` if it was not
  /// kept.
  std::map<std::pair<LogAuthor, std::uint64_t>, std::size_t> unfinished_;
  LogAuthor latest_author_;
  /// What tells the errors so far apart: the author, the kind, the two ends and the QP.
  std::set<std::tuple<LogAuthor, std::string_view, std::optional<Address>, std::optional<Address>,
                      std::optional<std::uint32_t>>>
      distinct_;
  std::size_t qps_ = 0;
};

}  // namespace rdmascope::evidence
