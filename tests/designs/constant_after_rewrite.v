// The operands of the comparison become constant only once a dead arm of the select is gone.
module constant_after_rewrite(input s, input [11:0] a, b, c, d, output [23:0] y, output z);
  assign y = s ? a * b : c * d;
  wire [11:0] three = (a[0] & s & ~s) ? a : 12'd3;
  assign z = three < 12'd5;
endmodule
