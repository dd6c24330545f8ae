// The format is described at https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html

#include "npy.h"

#include <fmt/format.h>
#include <stoker/reader.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "text.h"

namespace stoker::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1 << 16;
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// In the order of `DataType`.
constexpr std::array<std::string_view, 13> type_codes{"b1", "u1", "i1", "u2", "i2", "u4", "i4",
                                                      "u8", "i8", "f2", "V2", "f4", "f8"};

struct Header {
  DataType type = DataType::fp32;
  bool is_swapped = false;
  bool is_fortran = false;
  Shape shape;
};

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// The text from a key's value on, in a header such as {'descr': '<f4', 'fortran_order': False, 'shape':
/// (2,)}.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) refuse("its header has no \"{}\"", key);
  return trim(header.substr(colon + 1));
}

Shape parse_tuple(std::string_view text) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == text.npos) refuse("its header's shape is not a tuple");
  std::vector<std::string_view> items = split(text.substr(1, end - 1), ',');
  if (trim(items.back()).empty()) items.pop_back();

  Shape shape;
  for (const std::string_view item : items) {
    const std::string_view digits = trim(item);
    const auto [rest, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
    const bool is_whole = rest == digits.end() || std::string_view(rest, digits.end()) == "L";  // Python 2
    if (error != std::errc() || !is_whole || shape.back() < 0)
      refuse("its header's shape holds \"{}\"", digits);
  }
  return shape;
}

Header parse_header(std::string_view text) {
  const std::string_view quoted = value_of(text, "descr");
  if (!quoted.starts_with('\'') && !quoted.starts_with('"')) refuse("it holds records, not numbers");
  const std::string_view type = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const auto* code = type.empty() ? type_codes.end() : std::ranges::find(type_codes, type.substr(1));
  if (code == type_codes.end())
    refuse("its type \"{:.20}\" is not a bool, an integer or a float of up to 64 bits", type);

  const std::string_view order = value_of(text, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False"))
    refuse("its header's fortran_order is not a bool");
  return {.type = static_cast<DataType>(code - type_codes.begin()),
          .is_swapped = type[0] == (native_order == '<' ? '>' : '<'),
          .is_fortran = order.starts_with("True"),
          .shape = parse_tuple(value_of(text, "shape"))};
}

std::string read_text(Reader& file, std::size_t bytes) {
  std::string text(bytes, '\0');
  if (file.read(text.data(), bytes) != bytes) refuse("it is too short to be a .npy file");
  return text;
}

Header read_header(Reader& file) {
  const std::string start = read_text(file, magic.size() + 2);
  if (start.starts_with("PK")) refuse("it is a zip archive, such as .npz; save one array with numpy.save");
  if (!start.starts_with(magic)) refuse("it is not a .npy file; save the array with numpy.save");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) refuse("its .npy version {} is not one of 1, 2, 3", version);

  std::size_t length = 0;
  for (int shift = 0; const unsigned char byte : read_text(file, version == 1 ? 2 : 4)) {
    length |= std::size_t{byte} << shift;
    shift += 8;
  }
  if (length > longest_header)
    refuse("its header has {} bytes, above the limit of {}", length, longest_header);
  return parse_header(read_text(file, length));
}

Tensor read_array(Reader& file) {
  Header header = read_header(file);
  // Fortran order is the row-major order of the reversed shape. A view checks the size, and allocates
  // nothing.
  const Shape stored_shape =
      header.is_fortran ? Shape(header.shape.rbegin(), header.shape.rend()) : header.shape;
  const std::size_t bytes = Tensor::borrow(&header, header.type, stored_shape).bytes();
  const auto refuse_short = [&] {
    refuse("it is cut short: {} needs {} bytes", format_shape(header.shape), bytes);
  };
  if (file.size() && *file.size() - file.position() < bytes) refuse_short();

  Tensor stored(header.type, stored_shape);
  auto* const data = static_cast<std::byte*>(stored.data());
  if (file.read(data, bytes) != bytes) refuse_short();
  if (header.is_swapped) {
    const std::size_t width = size_of(header.type);
    for (std::size_t at = 0; at < bytes; at += width) std::reverse(data + at, data + at + width);
  }
  if (!header.is_fortran) return stored;
  const Shape strides(stored.strides().rbegin(), stored.strides().rend());
  return Tensor::borrow(data, header.type, header.shape, cpu(), strides).to(cpu());
}

std::string make_header(const Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix_bytes = magic.size() + 4;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 native_order, type_codes.at(static_cast<std::size_t>(tensor.type())),
                                 fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  text.append(alignment - 1 - (prefix_bytes + text.size()) % alignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size()),
                                       static_cast<char>(text.size() >> 8)};
  return std::string(magic) + version_and_length + text;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  FileReader file(path);
  try {
    return read_array(file);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", path.string(), error.what()));
  }
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  if (static_cast<std::size_t>(tensor.type()) >= type_codes.size()) {
    refuse("{}: .npy has no code for {}; give the output another type with --io-type", path.string(),
           to_string(tensor.type()));
  }
  write_file(path, {make_header(tensor), {static_cast<const char*>(tensor.data()), tensor.bytes()}});
}

}  // namespace stoker::cli
