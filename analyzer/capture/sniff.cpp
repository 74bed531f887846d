#include "capture/sniff.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "capture/byte_stream.h"
#include "capture/decompress.h"
#include "capture/foreign_formats.h"
#include "capture/record_parser.h"

namespace rdmascope {

Content sniff_content(const std::string& path) {
  constexpr std::size_t sample_size = 8 << 10;
  constexpr int most_layers = 2;
  std::vector<std::uint8_t> head;
  try {
    std::unique_ptr<ByteStream> bytes = open_bytes(path);
    bytes->read_up_to(sample_size, head);
    for (int i = 0; i < most_layers && !compression_of(head).empty(); ++i) {
      bytes = decompress(std::exchange(head, {}), std::move(bytes));
      bytes->read_up_to(sample_size, head);
    }
  } catch (const ReadFault&) {
    if (head.empty()) return Content::unseen;
  } catch (const InputError&) {
    return Content::unseen;
  }
  return pcap_parser(head) || pcapng_parser(head) ? Content::capture : foreign_content(head);
}

}  // namespace rdmascope
