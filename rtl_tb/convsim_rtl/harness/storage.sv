// The buffers of one call, shared by every master and stream, and where each lies in memory.
module convsim_storage (
    input clk
);
  reg load `SETTING = 0, dump `SETTING = 0;  // cleared when the files are done
  // The words hold the inputs, the outputs, and then what the outputs must become.
  reg [31:0] input_words `SETTING = 0, output_words `SETTING = 0, regions `SETTING = 0;
  reg [63:0] words_address `STATUS = 0;  // in this process, if Python can reach the words itself
  reg [63:0] loaded = 0, last_read = 0;  // when

  if (1) begin : cells  // a scope of its own, or Icarus walks every word to look up a signal
    reg [`WORD_BITS-1:0] words[0:`MEMORY_WORDS-1];
  end

`ifdef VERILATOR
  initial words_address = $c64("reinterpret_cast<uintptr_t>(&", cells.words[0], ")");
`endif

  // The table of regions. An address has the word (address / word bytes + to_index).
  reg [63:0] low[0:`REGIONS-1], high[0:`REGIONS-1];
  reg [31:0] to_index[0:`REGIONS-1];
  reg [7:0] only_port[0:`REGIONS-1];  // 0 if any master may use it
  reg is_output[0:`REGIONS-1];
  // What passed, indexed by {region, whether written}.
  reg [63:0] bursts[0:2*`REGIONS-1], beats[0:2*`REGIONS-1], bytes[0:2*`REGIONS-1];

  reg [63:0] refused_address `STATUS = 0, refused_bytes `STATUS = 0;  // the burst at fault, if any
  reg [63:0] wrong_time `STATUS = 0;  // of the first wrong write
  reg [63:0] wrong_byte `STATUS = 0;  // counted from the first word
  reg [63:0] stale_time `STATUS = 0;  // of the first read that met a write with no response yet
  reg [63:0] stale_address `STATUS = 0;

  reg [175:0] row[0:0];
  integer i, count, file;

  always @(posedge clk)
    if (load) begin
      file = $fopen("convsim_load.bin", "rb");
      for (i = 0; i < regions; i = i + 1) begin
        count = $fread(row, file, 0, 1);
        {low[i], high[i], to_index[i], only_port[i]} = row[0][175:8];
        is_output[i] = row[0][0];
      end
      if (words_address == 0) count = $fread(cells.words, file, 0, input_words + 2 * output_words);
      $fclose(file);
      for (i = 0; i < 2 * regions; i = i + 1) {bursts[i], beats[i], bytes[i]} = 0;
      {load, wrong_time, stale_time, refused_bytes} = 0;
      loaded <= `NOW;
    end else if (dump) begin
      file = $fopen("convsim_dump.bin", "wb");
      for (i = 0; i < 2 * regions; i = i + 1) $fwrite(file, "%z", {bytes[i], beats[i], bursts[i]});
      if (words_address == 0)
        for (i = 0; i < output_words; i = i + 1) $fwrite(file, "%z", cells.words[input_words+i]);
      $fclose(file);
      dump = 0;
    end
endmodule
