#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <stoker/tensor.h>
#include <stoker/types.h>

namespace stoker {

namespace ir {
struct Node;
}
namespace compile {
class NetworkState;
}

struct ParseOptions {
  /// The model's tensors to take as inputs and outputs, by name and in this order. The default is its own.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// As in `BuildOptions`, for a model that cannot be read without them.
  std::map<std::string, ShapeRange> shapes;
  /// For a TorchScript file that does not record them: the types of inputs that are not floats.
  std::map<std::string, DataType> types;
};

/// How a convolution's or a pool's window moves, with one number for each spatial axis.
struct WindowOptions {
  /// The default is 1 for a convolution, and the window's size for a pool.
  Shape strides;
  /// On both sides. The default is 0.
  Shape padding;
  /// The default is 1.
  Shape dilations;
};

/// A graph: from a parser, or from calls. `build` compiles it.
///
/// Operands broadcast as in NumPy, and must have one type. Axes may be negative. Images are channels-first.
/// Operands that do not fit are an error at the call that takes them.
class STOKER_API Network {
 public:
  /// A tensor in a network. It keeps the network's graph alive.
  class STOKER_API Node {
   public:
    DataType type() const;
    /// `dynamic` stands for each dimension that varies.
    Shape shape() const;

    Node operator-() const;
    Node operator+(const Node& other) const;
    Node operator-(const Node& other) const;
    Node operator*(const Node& other) const;
    Node operator/(const Node& other) const;
    Node operator+(double number) const;
    Node operator-(double number) const;
    Node operator*(double number) const;
    Node operator/(double number) const;

   private:
    friend class compile::NetworkState;
    explicit Node(std::shared_ptr<const ir::Node> node) : node_(std::move(node)) {}

    std::shared_ptr<const ir::Node> node_;
  };

  /// An empty network.
  Network();
  ~Network();
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;

  /// Reads a model. Its format is recognised by content. Bytes are copied, and a file is mapped.
  static Network parse(const std::filesystem::path& model, const ParseOptions& options = {});
  static Network parse(std::span<const std::byte> model, const ParseOptions& options = {});

  // ---- Inputs and outputs

  /// `shape` may hold `dynamic`. Dynamic dimensions with one name in `dim_names` are equal. By default a
  /// first one is named "batch", and the others are unrelated.
  Node add_input(const std::string& name, DataType type, const Shape& shape,
                 const std::vector<std::string>& dim_names = {});
  void add_output(const std::string& name, const Node& node);
  void remove_output(std::string_view name);
  /// Renames an input or an output.
  void rename(std::string_view name, const std::string& new_name);

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  Node input(std::string_view name) const;
  Node output(std::string_view name) const;
  void set_metadata(const std::string& key, const std::string& value);

  /// Copies `other` into this network with `arguments` for its inputs, and gives its outputs. This extends a
  /// parsed network at the front.
  std::vector<Node> call(const Network& other, const std::vector<Node>& arguments);

  // ---- Operators

  /// Copies the tensor.
  Node constant(const Tensor& tensor);
  Node cast(const Node& x, DataType type);

  Node relu(const Node& x);
  Node sigmoid(const Node& x);
  Node tanh(const Node& x);
  Node gelu(const Node& x);
  Node exp(const Node& x);
  Node log(const Node& x);
  Node sqrt(const Node& x);
  Node abs(const Node& x);
  Node clamp(const Node& x, double low, double high);
  Node minimum(const Node& a, const Node& b);
  Node maximum(const Node& a, const Node& b);
  Node equal(const Node& a, const Node& b);
  Node less(const Node& a, const Node& b);
  Node select(const Node& condition, const Node& if_true, const Node& if_false);

  /// A 0 keeps the dimension of `x` at that place, and one -1 takes what is left.
  Node reshape(const Node& x, const Shape& shape);
  /// Joins the dimensions from `axis` on.
  Node flatten(const Node& x, int axis = 1);
  Node transpose(const Node& x, const std::vector<int>& order);
  /// As `start:end:step` in Python, for a positive step.
  Node slice(const Node& x, int axis, std::int64_t start, std::int64_t end, std::int64_t step = 1);
  Node pad(const Node& x, const Shape& before, const Shape& after, double fill = 0);
  Node concat(const std::vector<Node>& parts, int axis);
  /// As NumPy's `take`. An index out of range fails the run.
  Node take(const Node& x, const Node& indices, int axis = 0);

  // The reduced axes are dropped.
  Node sum(const Node& x, const std::vector<int>& axes);
  Node mean(const Node& x, const std::vector<int>& axes);
  Node max(const Node& x, const std::vector<int>& axes);
  Node argmax(const Node& x, int axis);

  Node softmax(const Node& x, int axis = -1);
  /// Over the last axis.
  Node layer_norm(const Node& x, const Node& scale, const Node& bias, double epsilon = 1e-5);

  /// Both have rank 2 or more.
  Node matmul(const Node& a, const Node& b);
  /// `weights` are [outputs, inputs].
  Node linear(const Node& x, const Node& weights, const std::optional<Node>& bias = {});
  /// `weights` are [outputs, channels / groups, taps...].
  Node conv(const Node& x, const Node& weights, const std::optional<Node>& bias = {},
            const WindowOptions& options = {}, std::int64_t groups = 1);
  Node max_pool(const Node& x, const Shape& window, const WindowOptions& options = {});
  /// Padding counts as zeros.
  Node average_pool(const Node& x, const Shape& window, const WindowOptions& options = {});

 private:
  friend class compile::NetworkState;
  compile::NetworkState& state() const;

  std::unique_ptr<compile::NetworkState> state_;
};

}  // namespace stoker
