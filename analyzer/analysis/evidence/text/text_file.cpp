#include "analysis/evidence/text/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/utf16.h"
#include "capture/decompress.h"
#include "capture/record_parser.h"

namespace rdmascope::evidence {
namespace {

constexpr std::size_t text_head_size = 64;

/// UTF-8 from the UTF-16 that PowerShell's `>` writes.
class Utf16Stream final : public ByteStream {
 public:
  Utf16Stream(std::vector<std::uint8_t> head, std::unique_ptr<ByteStream> rest)
      : waiting_{std::move(head)}, rest_{std::move(rest)} {}

  std::size_t read(std::span<std::uint8_t> into) override {
    while (ready_.empty() && convert_more()) {
    }
    const std::size_t count = std::min(into.size(), ready_.size());
    std::copy_n(ready_.begin(), count, into.begin());
    ready_.erase(0, count);
    return count;
  }
  std::optional<double> progress() const override { return rest_->progress(); }
  bool interrupted() const override { return rest_->interrupted(); }

 private:
  bool convert_more() {
    rest_->read_up_to(1U << 16, waiting_);
    if (waiting_.empty()) return false;
    const std::size_t taken = decoder_.append(waiting_, ready_);
    if (taken == 0) throw ReadFault{"its UTF-16 is broken"};
    waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(taken));
    return true;
  }

  Utf16Decoder decoder_;
  std::vector<std::uint8_t> waiting_;
  std::string ready_;
  std::unique_ptr<ByteStream> rest_;
};

/// The first bytes of the text. `bytes` becomes the stream of the rest.
std::string open_text(std::unique_ptr<ByteStream>& bytes, const std::string& name) {
  constexpr std::pair<std::string_view, std::string_view> refusals[] = {
      {"PK\x03\x04", "is a zip archive; unpack it first"},
      {"LPKSHHRH", "is a binary journal; print it with journalctl -o short-iso --file"}};
  std::vector<std::uint8_t> head;
  const auto begins = [&](std::string_view magic) {
    return head.size() >= magic.size() && std::memcmp(head.data(), magic.data(), magic.size()) == 0;
  };
  try {
    bytes->read_up_to(text_head_size, head);
    for (int layer = 0; layer < 2 && !compression_of(head).empty(); ++layer) {
      bytes = decompress(std::exchange(head, {}), std::move(bytes));
      bytes->read_up_to(text_head_size, head);
    }
  } catch (const ReadFault& fault) {
    throw InputError{fmt::format("{}: {}", name, fault.what())};
  }
  if (pcap_parser(head) || pcapng_parser(head))
    throw InputError{name + ": is a capture, and text was expected"};
  for (const auto& [magic, cause] : refusals) {
    if (begins(magic)) throw InputError{fmt::format("{}: {}", name, cause)};
  }
  if (begins("\xff\xfe") || begins("\xfe\xff"))
    bytes = std::make_unique<Utf16Stream>(std::exchange(head, {}), std::move(bytes));
  return {head.begin() + (begins("\xef\xbb\xbf") ? 3 : 0), head.end()};
}

std::size_t read_into(ByteStream& bytes, char* into, std::size_t room) {
  return bytes.read({reinterpret_cast<std::uint8_t*>(into), room});
}

}  // namespace

LinesRead read_lines(std::unique_ptr<ByteStream> bytes, const std::string& name,
                     const LineVisitor& visit) {
  // What is kept of an unfinished line is under `longest_line`, so a block always fits behind it.
  constexpr std::size_t block = 1U << 17;
  const std::string head = open_text(bytes, name);
  const std::unique_ptr<char[]> buffer{new char[longest_line + block]};
  std::size_t held = head.copy(buffer.get(), head.size());
  std::uint64_t last_long_line = 0;
  LinesRead read;
  for (bool more = true; more;) {
    std::size_t count = 0;
    try {
      count = read_into(*bytes, buffer.get() + held, block);
    } catch (const ReadFault& fault) {
      read.damage = fault.what();
    }
    more = count != 0;
    std::string_view rest{buffer.get(), held + count};
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      visit(rest.substr(0, end), ++read.lines);
      rest.remove_prefix(end + 1);
    }
    if (!more && (!rest.empty() || last_long_line > read.lines)) visit(rest, ++read.lines);
    if (more && rest.size() >= longest_line) {
      // A progress bar makes such a line, and its carriage returns lie between messages.
      const std::size_t last_return = rest.rfind('\r');
      const bool at_return = last_return != std::string_view::npos && last_return >= block;
      const std::size_t cut = at_return ? last_return : rest.size();
      visit(rest.substr(0, cut), read.lines + 1);
      rest.remove_prefix(cut);
      if (std::exchange(last_long_line, read.lines + 1) != read.lines + 1) ++read.long_lines;
    }
    held = rest.size();
    std::memmove(buffer.get(), rest.data(), held);
  }
  return read;
}

std::string read_text(std::unique_ptr<ByteStream> bytes, const std::string& name,
                      std::size_t most_bytes) {
  std::string text = open_text(bytes, name);
  try {
    char block[1U << 14];
    while (const std::size_t count = read_into(*bytes, block, sizeof block)) {
      text.append(block, count);
      if (text.size() > most_bytes) {
        throw InputError{fmt::format("{}: is larger than the {} MiB that such a file may have",
                                     name, most_bytes >> 20)};
      }
    }
  } catch (const ReadFault& fault) {
    throw InputError{fmt::format("{}: {}", name, fault.what())};
  }
  return text;
}

}  // namespace rdmascope::evidence
