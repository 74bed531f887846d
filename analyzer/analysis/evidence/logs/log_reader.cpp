#include "analysis/evidence/logs/log_reader.h"

#include <algorithm>
#include <utility>

#include "analysis/evidence/logs/line_prefix.h"
#include "analysis/evidence/text/scan.h"
#include "analysis/evidence/text/text_file.h"
#include "base/error.h"
#include "base/text.h"

namespace rdmascope::evidence {
namespace {

/// How far a message reaches on either side of its phrase.
constexpr std::size_t message_reach = 512;
constexpr std::size_t left_out = SIZE_MAX;
constexpr std::size_t most_addresses_a_process = 64;

const PhraseFinder& wording_finder() {
  static const PhraseFinder finder = [] {
    std::vector<std::string_view> phrases;
    phrases.reserve(wordings().size());
    for (const Wording& wording : wordings()) phrases.push_back(wording.phrase);
    return PhraseFinder{std::move(phrases)};
  }();
  return finder;
}

/// Ranks share one output, so another's message may stand before or after it on the same line.
LogMessage message_at(std::string_view line, std::size_t at) {
  const std::string_view prefix = line.substr(0, at).substr(at - std::min(at, message_reach));
  const std::string_view body = line.substr(at, message_reach);
  return {prefix, body.substr(0, body.find("NCCL ", 1))};
}

/// The message as a person would quote it: from the end of the library's prefix.
std::string quotation(const LogMessage& message) {
  constexpr std::size_t longest_lead = 80;
  std::string_view lead = message.prefix;
  for (const std::string_view end : {"NCCL WARN ", "kernel: ", "] ", "  "}) {
    const std::size_t at = lead.rfind(end);
    if (at != std::string_view::npos) lead.remove_prefix(at + end.size());
  }
  if (lead.size() > longest_lead) lead = {};
  return printable(trimmed(std::string{lead}.append(message.body)));
}

/// Adds what the second line of an error says to what the first did.
void complete(LogEvent& event, LogEvent rest) {
  if (rest.kind != nullptr) {
    rest.local_qp = event.local_qp;
    event = std::move(rest);
    return;
  }
  if (rest.local_qp) event.local_qp = rest.local_qp;
  event.remote_qp = rest.remote_qp;
  event.remote_gid = rest.remote_gid;
  event.remote_lid = rest.remote_lid;
}

}  // namespace

void LogReader::read(std::unique_ptr<ByteStream> bytes, const std::string& path) {
  unfinished_.clear();
  logs_.files.push_back({.path = path});
  try {
    const LinesRead read = read_lines(
        std::move(bytes), input_name(path),
        [this](std::string_view line, std::uint64_t number) { read_line(line, number); });
    LogFile& file = logs_.files.back();
    file.lines = read.lines;
    file.long_lines = read.long_lines;
    file.damage = read.damage;
  } catch (const InputError&) {
    logs_.files.pop_back();
    throw;
  }
}

void LogReader::read_pasted(std::string_view text) {
  logs_.files.emplace_back();
  for (const std::string_view line : words_of(text, "\n"))
    read_line(line, ++logs_.files.back().lines);
}

void LogReader::read_line(std::string_view line, std::uint64_t number) {
  std::string plain;
  if (line.find('\x1b') != std::string_view::npos || line.find('\xc2') != std::string_view::npos)
    line = plain = plain_text(line);
  // A progress bar ends its lines with a carriage return alone.
  while (!line.empty()) {
    const std::size_t end = line.find('\r');
    read_messages(line.substr(0, end), number);
    line.remove_prefix(end == std::string_view::npos ? line.size() : end + 1);
  }
}

void LogReader::read_messages(std::string_view line, std::uint64_t number) {
  const PhraseFinder& finder = wording_finder();
  std::optional<PhraseFinder::Match> last_resort;
  bool has_error = false;
  for (auto match = finder.find(line); match; match = finder.find(line, match->at + 1)) {
    if (wordings()[match->phrase].last_resort) {
      last_resort = last_resort.value_or(*match);
    } else {
      has_error |= read_message(line, *match, number);
    }
  }
  if (last_resort && !has_error) read_message(line, *last_resort, number);
}

bool LogReader::read_message(std::string_view line, PhraseFinder::Match match,
                             std::uint64_t number) {
  const LogMessage message = message_at(line, match.at);
  Statement said;
  if (!wordings()[match.phrase].read(message, said)) return false;
  if (said.event.source.empty()) {
    add_to_roster(said, message);
    return false;
  }
  add_error(std::move(said), message, number);
  return true;
}

void LogReader::add_error(Statement said, const LogMessage& message, std::uint64_t number) {
  LogEvent& event = said.event;
  event.file = logs_.files.size() - 1;
  event.line = number;
  event.author = author_in(message.prefix);
  // UCX's second line may have no prefix of its own.
  if (event.kind == nullptr && event.author.pid == 0) event.author = latest_author_;
  latest_author_ = event.author;
  const auto describe = [&] {
    event.message = quotation(message);
    event.launcher_rank = launcher_rank_in(message.prefix);
    event.time = trusted_time_in(message.prefix);
  };
  if (event.local_gid) {
    LogProcess* process = process_of(event.author);
    if (process != nullptr && process->addresses.size() < most_addresses_a_process)
      process->addresses.insert(*event.local_gid);
  }

  if (const auto open = unfinished_.find({event.author, event.author.thread});
      open != unfinished_.end()) {
    const std::size_t first = open->second;
    unfinished_.erase(open);
    if (said.part == Statement::Part::last && first == left_out) return;
    if (said.part == Statement::Part::last && logs_.events[first].source == event.source) {
      describe();
      return complete(logs_.events[first], std::move(event));
    }
  }
  if (event.kind == nullptr) return;

  LogFile& file = logs_.files.back();
  ++file.errors;
  const std::size_t kept = logs_.events.size();
  const bool is_new =
      kept < most_log_events && !event.kind->is_flush &&
      distinct_
          .emplace(event.author, event.kind->text, event.local_gid,
                   event.remote_gid ? event.remote_gid : event.socket_peer, event.local_qp)
          .second;
  const bool keep = kept < most_log_events_of_any_kind || is_new;
  if (said.part == Statement::Part::first && unfinished_.size() < most_log_processes)
    unfinished_[{event.author, event.author.thread}] = keep ? kept : left_out;
  if (!keep) {
    ++file.errors_left_out;
    return;
  }
  describe();
  logs_.events.push_back(std::move(event));
}

void LogReader::add_to_roster(const Statement& said, const LogMessage& message) {
  LogProcess* process = process_of(author_in(message.prefix));
  if (process == nullptr) return;
  if (!process->rank && !process->launcher_rank)
    process->launcher_rank = launcher_rank_in(message.prefix);
  // Each communicator numbers its ranks anew, and the largest is the job's own.
  if (said.rank && (!process->rank || said.ranks_in_all > process->ranks_in_all)) {
    process->rank = said.rank;
    process->ranks_in_all = said.ranks_in_all;
  }
  if (said.socket_address) process->socket_address = said.socket_address;
  if (!said.own_address || !said.own_qp) return;
  if (process->addresses.size() < most_addresses_a_process)
    process->addresses.insert(*said.own_address);
  if (qps_ == most_log_qps) {
    logs_.roster_capped = true;
  } else if (process->qps.emplace(*said.own_address, *said.own_qp).second) {
    ++qps_;
  }
}

LogProcess* LogReader::process_of(const LogAuthor& author) {
  if (author.host.empty()) return nullptr;
  if (logs_.processes.size() < most_log_processes || logs_.processes.contains(author))
    return &logs_.processes[author];
  logs_.roster_capped = true;
  return nullptr;
}

}  // namespace rdmascope::evidence
