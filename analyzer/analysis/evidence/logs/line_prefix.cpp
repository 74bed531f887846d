#include "analysis/evidence/logs/line_prefix.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "analysis/evidence/text/scan.h"

namespace rdmascope::evidence {
namespace {

constexpr std::size_t longest_host_name = 253;

bool is_host_letter(char letter) {
  return absl::ascii_isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
}

bool is_digit_letter(char letter) { return absl::ascii_isdigit(letter); }

/// Removes the run of such letters with which `text` ends, and returns it.
std::string_view take_last(std::string_view& text, bool (*fits)(char)) {
  std::size_t start = text.size();
  while (start > 0 && fits(text[start - 1])) --start;
  const std::string_view run = text.substr(start);
  text.remove_suffix(run.size());
  return run;
}

bool take_last(std::string_view& text, char letter) {
  if (!text.ends_with(letter)) return false;
  text.remove_suffix(1);
  return true;
}

bool is_host_name(std::string_view word) {
  return !word.empty() && word.size() <= longest_host_name &&
         std::all_of(word.begin(), word.end(), is_host_letter);
}

/// `text` ends with "gpu01:4744:4765".
std::optional<LogAuthor> nccl_author(std::string_view text) {
  const auto thread = leading_number(take_last(text, is_digit_letter));
  if (!thread || !take_last(text, ':')) return std::nullopt;
  const auto pid = leading_number(take_last(text, is_digit_letter));
  if (!pid || !take_last(text, ':')) return std::nullopt;
  std::string_view host = take_last(text, is_host_letter);
  // Output with no newline, such as "loading...", may run into the name.
  if (const std::size_t dots = host.rfind(".."); dots != std::string_view::npos)
    host.remove_prefix(dots + 2);
  // A time of day has the same shape.
  if (!is_host_name(host) || (host.size() <= 2 && exact_number(host))) return std::nullopt;
  return LogAuthor{std::string{host}, *pid, *thread};
}

/// `text` begins with "gpu01:4744 :0".
std::optional<LogAuthor> ucx_author(std::string_view text) {
  const std::string_view host = before(text, ":");
  const std::string_view rest = after(before(text, "]"), ":");
  const auto pid = exact_number(trimmed(before(rest, ":")));
  if (!is_host_name(host) || exact_number(host) || !pid || !contains(rest, ":"))
    return std::nullopt;
  return LogAuthor{std::string{host}, *pid,
                   leading_number(rest.substr(rest.rfind(':') + 1)).value_or(0)};
}

/// In syslog and the journal the host stands between a time and the program's name.
LogAuthor system_author(std::string_view prefix) {
  const std::vector<std::string_view> words = words_of(prefix);
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string_view time = words[i - 2];
    const bool follows_time =
        is_digit_letter(time.back()) || time == "UTC" || time.ends_with('Z') || time.ends_with(']');
    if (words[i] != "kernel:" && !(follows_time && words[i].ends_with("]:"))) continue;
    if (is_host_name(words[i - 1]) && !exact_number(words[i - 1]))
      return {std::string{words[i - 1]}, leading_number(after(words[i], "[")).value_or(0)};
  }
  // pdsh and clush put the host before dmesg's own bracket.
  std::string_view first = words.size() >= 2 && words[1].starts_with('[') ? words[0] : "";
  const bool named = take_last(first, ':') && is_host_name(first) && !exact_number(first);
  return named && first != "kernel" ? LogAuthor{std::string{first}} : LogAuthor{};
}

/// '0' in `shape` stands for any digit, and ' ' also for a 'T'.
bool has_shape(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char letter) {
           return wanted == '0' ? is_digit_letter(letter)
                                : letter == wanted || (wanted == ' ' && letter == 'T');
         });
}

/// Removes ".123456" from the front of `text`.
Nanos take_fraction(std::string_view& text) {
  Nanos fraction = 0;
  if (!text.starts_with('.') && !text.starts_with(',')) return fraction;
  text.remove_prefix(1);
  for (Nanos unit = second / 10; has_shape(text, "0"); unit /= 10, text.remove_prefix(1))
    fraction += (text[0] - '0') * unit;
  return fraction;
}

/// `text` begins with "2026-03-01T12:00:00".
std::optional<Nanos> zoned_time(std::string_view text) {
  const auto field = [&](std::size_t at, std::size_t digits = 2) {
    return static_cast<int>(leading_number(text.substr(at, digits)).value_or(0));
  };
  const auto date = std::chrono::year{field(0, 4)} / field(5) / field(8);
  if (!date.ok() || field(0, 4) < 1971 || field(0, 4) > 2110) return std::nullopt;
  const Nanos days = std::chrono::sys_days{date}.time_since_epoch().count();
  Nanos minutes = (days * 24 + field(11)) * 60 + field(14);
  const int seconds = field(17);
  text.remove_prefix(19);
  const Nanos fraction = take_fraction(text);
  if (text.starts_with(' ')) text.remove_prefix(1);
  const bool signed_offset = text.starts_with('+') || text.starts_with('-');
  if (signed_offset && (has_shape(text.substr(1), "0000") || has_shape(text.substr(1), "00:00"))) {
    const int offset = field(1) * 60 + field(text[3] == ':' ? 4 : 3);
    minutes -= text[0] == '+' ? offset : -offset;
  } else if (const std::string_view zone = before(text, " ]\","); zone != "Z" && zone != "UTC") {
    return std::nullopt;
  }
  return (minutes * 60 + seconds) * second + fraction;
}

}  // namespace

LogAuthor author_in(std::string_view prefix) {
  // The nearest prefix is the message's own, even where two lines have run together.
  for (std::size_t at = prefix.size(); at > 0;) {
    at = prefix.rfind('[', at - 1);
    if (at == std::string_view::npos) break;
    std::string_view front = prefix.substr(0, at);
    if (auto author = take_last(front, ' ') ? nccl_author(front) : std::nullopt) return *author;
    if (auto author = ucx_author(prefix.substr(at + 1))) return *author;
  }
  return system_author(prefix);
}

std::optional<std::uint32_t> launcher_rank_in(std::string_view prefix) {
  std::optional<std::uint64_t> rank = leading_number(after(prefix, "[rank"));
  if (const std::size_t tag = prefix.find("]<std"); !rank && tag != std::string_view::npos) {
    std::string_view front = prefix.substr(0, tag);
    rank = leading_number(take_last(front, is_digit_letter));
  }
  // Under torchrun, a task of Slurm's is a whole host.
  if (!rank && !contains(prefix, "]:")) {
    std::string_view label = before(trimmed(prefix), " ");
    if (take_last(label, ':')) rank = exact_number(label);
    if (label.starts_with('[') && take_last(label, ']')) rank = exact_number(label.substr(1));
  }
  return rank && *rank <= INT32_MAX ? std::optional{static_cast<std::uint32_t>(*rank)}
                                    : std::nullopt;
}

std::optional<Nanos> trusted_time_in(std::string_view prefix) {
  for (std::size_t at = 0; at < prefix.size(); ++at) {
    if (!is_digit_letter(prefix[at]) || (at > 0 && is_host_letter(prefix[at - 1]))) continue;
    std::string_view rest = prefix.substr(at);
    if (has_shape(rest, "0000-00-00 00:00:00")) {
      if (const auto time = zoned_time(rest)) return time;
    } else if (has_shape(rest, "0000000000.000") && rest[0] < '4') {
      const auto seconds = static_cast<Nanos>(leading_number(rest).value_or(0));
      rest.remove_prefix(10);
      return seconds * second + take_fraction(rest);
    }
  }
  return std::nullopt;
}

}  // namespace rdmascope::evidence
