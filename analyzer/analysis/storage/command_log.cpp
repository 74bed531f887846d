#include "analysis/storage/command_log.h"

namespace rdmascope::storage {

void CommandLog::on_command(const PairKey&, const Command& command,
                            std::span<const CommandPart> parts) {
  Entry& entry = entries_.emplace_back(Entry{command});
  for (const CommandPart& part : parts) {
    if (part.role == CommandPart::Role::data && entry.first_data == 0)
      entry.first_data = part.first;
    if (part.role == CommandPart::Role::completion) entry.completion = part.first;
    const bool apart = part.is_read && part.last != part.first;
    if (apart) stretches_.insert({{part.stream, part.first}, {part.first, &entry, part.role}});
    stretches_.insert(
        {{part.stream, part.last}, {apart ? part.last : part.first, &entry, part.role}});
  }
}

absl::InlinedVector<CommandLog::Match, 1> CommandLog::at(StreamId stream, FrameNumber frame) const {
  absl::InlinedVector<Match, 1> matches;
  for (auto each = stretches_.lower_bound({stream, frame});
       each != stretches_.end() && each->first.first == stream && each->second.first <= frame;
       ++each) {
    // A message that ends in this very frame outranks one whose resends merely surround it.
    if (!matches.empty() && each->first.second != frame && each->second.first != frame) break;
    matches.push_back({each->second.entry, each->second.role});
  }
  return matches;
}

}  // namespace rdmascope::storage
