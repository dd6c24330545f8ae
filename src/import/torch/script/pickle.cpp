#include "import/torch/script/pickle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>
#include <utility>

namespace stoker::torch::script {
namespace {

using Id = Pickle::Id;
using Ids = Pickle::Ids;

constexpr std::size_t most_nodes = 1 << 22;
constexpr std::size_t most_marks = 1000;
constexpr std::size_t longest_name = 1000;

// Those of protocol 2 that TorchScript writes.
enum class Op : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  real = 'G',
  int32 = 'J',
  uint8 = 'K',
  uint16 = 'M',
  none = 'N',
  persistent_id = 'Q',
  reduce = 'R',
  text = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  get = 'h',
  long_get = 'j',
  put = 'q',
  long_put = 'r',
  set_item = 's',
  tuple = 't',
  set_items = 'u',
  empty_dict = '}',
  protocol = 0x80,
  new_object = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  yes = 0x88,
  no = 0x89,
  long1 = 0x8a,
};

constexpr auto storage_types = std::to_array<std::pair<std::string_view, DataType>>({
    {"torch.BoolStorage", DataType::boolean},
    {"torch.ByteStorage", DataType::uint8},
    {"torch.CharStorage", DataType::int8},
    {"torch.ShortStorage", DataType::int16},
    {"torch.IntStorage", DataType::int32},
    {"torch.LongStorage", DataType::int64},
    {"torch.UInt16Storage", DataType::uint16},
    {"torch.UInt32Storage", DataType::uint32},
    {"torch.UInt64Storage", DataType::uint64},
    {"torch.HalfStorage", DataType::fp16},
    {"torch.BFloat16Storage", DataType::bf16},
    {"torch.FloatStorage", DataType::fp32},
    {"torch.DoubleStorage", DataType::fp64},
    {"torch.ComplexFloatStorage", DataType::fp32},
    {"torch.ComplexDoubleStorage", DataType::fp64},
    {"torch.Float8_e4m3fnStorage", DataType::fp8_e4m3fn},
    {"torch.Float8_e5m2Storage", DataType::fp8_e5m2},
});

// Each gives its first argument, since a list here needs no type.
constexpr auto type_tags =
    std::to_array<std::string_view>({"torch.jit._pickle.restore_type_tag", "torch.jit._pickle.build_intlist",
                                     "torch.jit._pickle.build_boollist", "torch.jit._pickle.build_doublelist",
                                     "torch.jit._pickle.build_tensorlist"});

constexpr std::string_view rebuild_tensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view ordered_dict = "collections.OrderedDict";
constexpr std::string_view device = "torch.device";

std::optional<DataType> storage_type(std::string_view name) {
  const auto* found = std::ranges::find(storage_types, name, &decltype(storage_types)::value_type::first);
  return found == storage_types.end() ? std::nullopt : std::optional(found->second);
}

bool is_own_class(std::string_view name) { return name.starts_with("__torch__."); }

void check_global(std::string_view name) {
  if (is_own_class(name) || storage_type(name) || std::ranges::contains(type_tags, name) ||
      name == rebuild_tensor || name == ordered_dict || name == device)
    return;
  if (name == "torch._utils._rebuild_qtensor")
    fail(ErrorCode::unsupported,
         "quantized tensors are not supported: export the model in floats, or to ONNX");
  fail(ErrorCode::unsupported, "it names \"{}\", which is not among the types that are read", name);
}

class Unpickler {
 public:
  Unpickler(std::string_view bytes, const StorageSource& storages) : rest_(bytes), storages_(storages) {}

  Pickle read() && {
    for (Op op; (op = static_cast<Op>(take_unsigned(1))) != Op::stop;) execute(op);
    pickle_.root = pop();
    return std::move(pickle_);
  }

 private:
  void execute(Op op) {
    switch (op) {
      case Op::protocol: take(1); return;
      case Op::none: return push(std::monostate());
      case Op::yes:
      case Op::no: return push(op == Op::yes);
      case Op::uint8: return push(static_cast<std::int64_t>(take_unsigned(1)));
      case Op::uint16: return push(static_cast<std::int64_t>(take_unsigned(2)));
      case Op::int32: return push(take_signed(4));
      case Op::long1: return push(take_signed(take_unsigned(1)));
      case Op::real: return push(std::bit_cast<double>(__builtin_bswap64(take_unsigned(8))));
      case Op::text: return push(std::string(take(take_unsigned(4))));
      case Op::mark:
        expect(marks_.size() < most_marks, "it is nested over {} deep", most_marks);
        return marks_.push_back(stack_.size());
      case Op::empty_tuple: return push(Pickle::Tuple());
      case Op::tuple1: return push(Pickle::Tuple{pop_last(1)});
      case Op::tuple2: return push(Pickle::Tuple{pop_last(2)});
      case Op::tuple3: return push(Pickle::Tuple{pop_last(3)});
      case Op::tuple: return push(Pickle::Tuple{pop_to_mark()});
      case Op::empty_list: return push(Pickle::List());
      case Op::append: return extend<Pickle::List>(pop_last(1));
      case Op::appends: return extend<Pickle::List>(pop_to_mark());
      case Op::empty_dict: return push(Pickle::Dict());
      case Op::set_item: return extend<Pickle::Dict>(pop_last(2));
      case Op::set_items: return extend<Pickle::Dict>(pop_to_mark());
      case Op::put: return remember(take_unsigned(1));
      case Op::long_put: return remember(take_unsigned(4));
      case Op::get: return recall(take_unsigned(1));
      case Op::long_get: return recall(take_unsigned(4));
      case Op::global: return push(take_global());
      case Op::persistent_id: return push(storage(pop()));
      case Op::reduce: return reduce(pop_last(2));
      case Op::new_object: return push(instance(pop_last(2).front()));
      case Op::build: return build(pop());
      default: expect(false, "TorchScript writes no opcode {:#04x}", static_cast<int>(op));
    }
  }

  // ---- The bytes

  std::string_view take(std::size_t count) {
    expect(count <= rest_.size(), "it is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::uint64_t take_unsigned(std::size_t size) {
    expect(size <= sizeof(std::uint64_t), "an integer has over 64 bits");
    std::uint64_t number = 0;
    for (int shift = 0; const char byte : take(size))
      number |= std::uint64_t{static_cast<std::uint8_t>(byte)} << std::exchange(shift, shift + 8);
    return number;
  }

  std::int64_t take_signed(std::size_t size) {
    const std::uint64_t bits = take_unsigned(size);
    const std::size_t spare = (64 - 8 * size) % 64;
    return static_cast<std::int64_t>(bits << spare) >> spare;
  }

  Pickle::Global take_global() {
    std::string name(take(rest_.find('\n')));
    take(1);
    name.append(".").append(take(rest_.find('\n')));
    take(1);
    expect(name.size() <= longest_name, "a name has over {} bytes", longest_name);
    check_global(name);
    return {std::move(name)};
  }

  // ---- The stack

  void count_node() { expect(++size_ <= most_nodes, "it has over {} parts", most_nodes); }

  void push(Pickle::Node node) {
    count_node();
    stack_.push_back(pickle_.nodes.size());
    pickle_.nodes.push_back(std::move(node));
  }

  Ids pop_last(std::size_t count) {
    expect(count <= stack_.size() - (marks_.empty() ? 0 : marks_.back()), "an opcode lacks its operands");
    Ids popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  Id pop() { return pop_last(1).front(); }
  Id top() { return stack_.emplace_back(pop()); }

  Ids pop_to_mark() {
    expect(!marks_.empty(), "an opcode lacks its mark");
    Ids popped = pop_last(stack_.size() - marks_.back());
    marks_.pop_back();
    return popped;
  }

  void remember(std::uint64_t key) {
    expect(key < most_nodes, "it has over {} parts", most_nodes);
    memo_[key] = top();
  }

  void recall(std::uint64_t key) {
    count_node();
    expect(memo_.contains(key), "it refers to a part that it has not stored");
    stack_.push_back(memo_[key]);
  }

  template <class Kind>
  Kind& get(Id id) {
    auto* node = std::get_if<Kind>(&pickle_.nodes[id]);
    expect(node != nullptr, "an opcode has an operand of the wrong kind");
    return *node;
  }

  template <class Kind>
  void extend(const Ids& items) {
    expect(!std::is_same_v<Kind, Pickle::Dict> || items.size() % 2 == 0, "a key has no value");
    std::ranges::copy(items, std::back_inserter(get<Kind>(top()).items));
  }

  // ---- PyTorch's own types

  const Ids& fields(Id tuple, std::size_t least) {
    const Ids& items = get<Pickle::Tuple>(tuple).items;
    expect(items.size() >= least, "a tuple has {} items, and needs {}", items.size(), least);
    return items;
  }

  // From ("storage", type, key, device, elements). Every device stands for the one that is built for.
  Pickle::Storage storage(Id description) {
    const Ids& parts = fields(description, 5);
    const std::string& name = get<Pickle::Global>(parts[1]).name;
    const std::optional<DataType> type = storage_type(name);
    expect(type.has_value(), "a storage has no type");
    return {storages_(get<std::string>(parts[2])), *type, name.starts_with("torch.Complex")};
  }

  Integers integers(Id tuple) {
    constexpr std::size_t most_axes = 64;
    expect(fields(tuple, 0).size() <= most_axes, "a tensor has over {} axes", most_axes);
    Integers numbers;
    for (const Id item : fields(tuple, 0)) numbers.push_back(get<std::int64_t>(item));
    return numbers;
  }

  Pickle::Tensor tensor(const Ids& parts) {
    const auto& [bytes, type, is_complex] = get<Pickle::Storage>(parts[0]);
    StoredTensor stored{bytes, type, get<std::int64_t>(parts[1]), integers(parts[2]), integers(parts[3])};
    if (is_complex && parts.size() > 6)
      fail(ErrorCode::unsupported, "a weight is a lazy conjugate. Save its resolve_conj() instead");
    if (is_complex) stored = as_pairs(std::move(stored));
    size_ += stored.sizes.size();
    return std::make_shared<const StoredTensor>(std::move(stored));
  }

  std::string class_name(Id global) {
    const std::string& name = get<Pickle::Global>(global).name;
    expect(is_own_class(name), "\"{}\" cannot be built in this way", name);
    size_ += name.size() / sizeof(Pickle::Node);
    return name;
  }

  Pickle::Instance instance(Id global) { return {class_name(global)}; }

  void reduce(const Ids& call) {
    const std::string& name = get<Pickle::Global>(call[0]).name;
    if (name == rebuild_tensor) return push(tensor(fields(call[1], 4)));
    if (name == ordered_dict) return push(Pickle::Dict());
    if (name == device) return push(Pickle::Device());
    if (std::ranges::contains(type_tags, name)) return stack_.push_back(fields(call[1], 1).front());
    push(Pickle::Enumerator{class_name(call[0]), call[1]});
  }

  void build(Id state) { get<Pickle::Instance>(top()).state = state; }

  std::string_view rest_;
  const StorageSource& storages_;
  Pickle pickle_;
  /// The nodes, and whatever else takes memory, in about a node's size.
  std::size_t size_ = 0;
  Ids stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, Id> memo_;
};

}  // namespace

Pickle read_pickle(std::string_view bytes, const StorageSource& storages) {
  return Unpickler(bytes, storages).read();
}

}  // namespace stoker::torch::script
