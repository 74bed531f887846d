#include "capture/pcapng_copier.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "capture/decompress.h"
#include "capture/input_limits.h"
#include "capture/record_parser.h"

namespace rdmascope {

std::unique_ptr<PcapngCopier> PcapngCopier::open(std::unique_ptr<ByteStream> bytes,
                                                 std::ostream& out, std::string replaced,
                                                 std::string file_comment) {
  std::vector<std::uint8_t> head;
  bytes->read_up_to(pcapng::block_overhead, head);
  // A parser has read this file, so its layers are few.
  while (!compression_of(head).empty()) {
    bytes = decompress(std::exchange(head, {}), std::move(bytes));
    bytes->read_up_to(pcapng::block_overhead, head);
  }
  if (pcapng_parser(head) == nullptr) return nullptr;
  std::unique_ptr<PcapngCopier> copier{new PcapngCopier{std::move(bytes), out}};
  copier->buffer_ = std::move(head);
  copier->replaced_ = std::move(replaced);
  copier->file_comments_.push_back(std::move(file_comment));
  return copier;
}

template <typename T>
void PcapngCopier::put(T value) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&value);
  edited_.insert(edited_.end(), bytes, bytes + sizeof value);
  if (swapped_) std::reverse(edited_.end() - sizeof value, edited_.end());
}

void PcapngCopier::put_padded(Bytes bytes) {
  edited_.insert(edited_.end(), bytes.begin(), bytes.end());
  edited_.resize(pcapng::padded(edited_.size()));
}

std::uint32_t PcapngCopier::word(std::size_t offset) const {
  return load_ordered<std::uint32_t>(&block_[offset], swapped_);
}

bool PcapngCopier::has(std::size_t count) {
  constexpr std::size_t piece = 64 << 10;
  while (buffer_.size() - next_ < count) {
    buffer_.erase(buffer_.begin(),
                  buffer_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
    const std::size_t held = buffer_.size();
    buffer_.resize(held + piece);
    buffer_.resize(held + bytes_->read(std::span{buffer_}.subspan(held)));
    if (buffer_.size() == held) return false;
  }
  block_ = Bytes{buffer_}.subspan(next_, count);
  return true;
}

bool PcapngCopier::reach_packet() {
  using pcapng::Block;
  constexpr std::size_t section_length_at = 16;
  constexpr std::size_t section_options_at = 24;
  while (has(pcapng::block_overhead)) {
    const Block type{word(0)};
    if (type == Block::section) swapped_ = load_be32(&block_[8]) == pcapng::byte_order_magic;
    const std::size_t length = pcapng::padded(word(4));
    const std::size_t least =
        type == Block::section ? section_options_at + 4 : pcapng::block_overhead;
    if (length < least || length > max_block_length || !has(length)) return false;
    next_ += length;
    if (type == Block::enhanced_packet || type == Block::obsolete_packet ||
        type == Block::simple_packet) {
      return true;
    }
    if (type != Block::section) {
      out_.write(reinterpret_cast<const char*>(block_.data()),
                 static_cast<std::streamsize>(length));
      continue;
    }
    last_ticks_[0] = last_ticks_[1] = 0;
    put_padded(block_.first(section_length_at));
    put<std::int64_t>(-1);  // The section grows, so its length is no longer stated.
    write_edited(block_.first(length - 4).subspan(section_options_at),
                 std::exchange(file_comments_, {}));
  }
  return false;
}

void PcapngCopier::copy_through(const Frame& frame, std::span<const std::string> comments) {
  constexpr std::size_t data_at = 28;
  const auto changed = [] { return ReadFault{"the file changed while it was being read"}; };
  if (!reach_packet()) throw changed();
  if (pcapng::Block{word(0)} == pcapng::Block::simple_packet) {
    // A simple block cannot hold a comment. Having no time, it takes that of the packet before.
    for (const std::uint32_t value :
         {static_cast<std::uint32_t>(pcapng::Block::enhanced_packet), 0U, 0U, last_ticks_[0],
          last_ticks_[1], frame.captured_length, frame.wire_length}) {
      put(value);
    }
    put_padded(frame.bytes());
    return write_edited({}, comments);
  }
  const std::size_t options_at = data_at + pcapng::padded(frame.captured_length);
  if (block_.size() < options_at + 4 || word(20) != frame.captured_length) throw changed();
  if (word(8) == 0) {
    last_ticks_[0] = word(12);
    last_ticks_[1] = word(16);
  }
  put_padded(block_.first(options_at));
  write_edited(block_.first(block_.size() - 4).subspan(options_at), comments);
}

void PcapngCopier::copy_rest() { reach_packet(); }

void PcapngCopier::write_edited(Bytes options, std::span<const std::string> comments) {
  const std::size_t options_at = edited_.size();
  pcapng::for_each_option(options, swapped_, [&](std::uint16_t code, Bytes value) {
    const std::string_view text{reinterpret_cast<const char*>(value.data()), value.size()};
    if (code == pcapng::opt_comment && text.starts_with(replaced_)) return;
    put(code);
    put<std::uint16_t>(value.size());
    put_padded(value);
  });
  for (const std::string& comment : comments) {
    const Bytes value = pcapng::option_text(comment);
    put(pcapng::opt_comment);
    put<std::uint16_t>(value.size());
    put_padded(value);
  }
  if (edited_.size() != options_at) put<std::uint32_t>(pcapng::opt_end);
  put<std::uint32_t>(edited_.size() + 4);
  std::copy_n(edited_.end() - 4, 4, edited_.begin() + 4);
  out_.write(reinterpret_cast<const char*>(edited_.data()),
             static_cast<std::streamsize>(edited_.size()));
  edited_.clear();
}

}  // namespace rdmascope
