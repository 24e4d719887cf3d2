// Carries out one AXI-Lite transfer each time that Python toggles the request, bit 0 of `command`.
module convsim_lite_master #(
    parameter PORT = 1
) (
    input clk,
    input checking,
    output reg [31:0] AWADDR = 0,
    output reg [31:0] WDATA = 0,
    output reg [31:0] ARADDR = 0,
    output reg [3:0] WSTRB = 0,
    output reg AWVALID = 0,
    output reg WVALID = 0,
    output reg BREADY = 0,
    output reg ARVALID = 0,
    output reg RREADY = 0,
    input AWREADY, WREADY, BVALID, ARREADY, RVALID,
    input [1:0] BRESP, RRESP,
    input [31:0] RDATA,
    output start,
    output reg finish = 0,  // a poll has just seen the end of the call
    output reg response `STATUS = 0  // follows the request when the transfer is over
);
  localparam PATIENCE = 1000;

  // One signal, since each that Python sets takes it longer than the transfer takes here.
  reg [105:0] command `SETTING = 0;
  `define REQUEST command[0]
  reg writes = 0, starts = 0, finishes = 0;
  reg twice = 0;  // the transfer is offered again while its first response has to wait
  reg withholds = 0;  // the write's data never comes
  reg [3:0] strobes = 0;
  reg [31:0] address = 0, data = 0;
  reg [31:0] poll_mask = 0;  // a read is repeated until it shows all of these bits
  reg [31:0] read_data `STATUS = 0;
  reg [31:0] always_read `STATUS = 0;  // the bits that every read of a poll showed

  reg writing = 0, reading = 0, starting = 0, owes_address = 0, owes_data = 0;
  reg owes_second = 0, awaits_two = 0;
  reg [15:0] waited = 0;
  reg [5:0] go;
  reg sending, is_early;

  assign start = starting && WVALID && WREADY;

  convsim_handshake #(PORT, "AXI-Lite ", "B", 2) b (clk, checking, BVALID, BREADY, BRESP, 1'b0);
  convsim_handshake #(PORT, "AXI-Lite ", "R", 2, 32) r (clk, checking, RVALID, RREADY, RRESP, RDATA);

  // What is not VALID is inverted, for those who look.
  task offer;
    go = '1;
    if (`TIMING.random && (owes_address || owes_data)) go = `TIMING.noise(PORT, 0) >> 58;
    if (withholds) go[1] = 0;
    if (owes_address && go[0]) {AWVALID, AWADDR} <= {1'b1, address};
    if (owes_data && go[1]) {WVALID, WDATA, WSTRB} <= {1'b1, data, strobes};
    {owes_address, owes_data} = {owes_address && !go[0], owes_data && !go[1]};
  endtask

  always @(posedge clk)
    if (!checking) begin
      if (`RELEASING && (BVALID === 1 || RVALID === 1))
        `FAIL("AXI-Lite BVALID or RVALID is still high at the end of a reset")
      {AWVALID, WVALID, BREADY, ARVALID, RREADY} <= 0;
      {starting, finish, response} <= {2'b00, `REQUEST};
      {writing, reading, owes_address, owes_data} = 0;
    end else if (writing || reading) begin
      if (AWVALID && AWREADY) {AWVALID, AWADDR} <= {1'b0, ~AWADDR};
      if (WVALID && WREADY) {WVALID, WDATA} <= {1'b0, ~WDATA};
      if (ARVALID && ARREADY) {ARVALID, ARADDR} <= {1'b0, ~ARADDR};
      if (`IS_X({AWVALID && AWREADY, WVALID && WREADY, ARVALID && ARREADY}))
        `FAIL("AXI-Lite AWREADY, WREADY or ARREADY is X or Z")
      sending = AWVALID || WVALID || ARVALID || owes_address || owes_data;
      is_early = sending && (owes_second || !awaits_two);
      if (BVALID && (!writing || is_early))
        `FAIL("AXI-Lite BVALID rose before the write's address and data were taken")
      if (RVALID && (!reading || is_early))
        `FAIL("AXI-Lite RVALID rose before the read's address was taken")
      if (owes_second && !sending) begin
        {owes_second, owes_address, owes_data} = {1'b0, writing, writing};
        if (reading) {ARVALID, ARADDR} <= {1'b1, address};
      end
      offer;
      go = '1;
      if (`TIMING.random) go = `TIMING.goes(PORT);
      if (go[5]) waited = waited + 1;
      {BREADY, RREADY} <= go[5] && (!twice || waited > 32) ? {writing, reading} : 2'b00;
      if (awaits_two && (BVALID && BREADY || RVALID && RREADY)) awaits_two = 0;
      else if (BVALID && BREADY) begin
        if (BRESP !== 0) `FAIL("AXI-Lite BRESP is not OKAY")
        writing = 0;
        {starting, BREADY, response} <= {2'b00, `REQUEST};
      end else if (RVALID && RREADY) begin
        if (RRESP !== 0) `FAIL("AXI-Lite RRESP is not OKAY")
        {read_data, always_read, waited} = {RDATA, always_read & RDATA, 16'd0};
        reading = (RDATA & poll_mask) !== poll_mask;
        if (reading) {ARVALID, ARADDR} <= {1'b1, address};
        else {finish, RREADY, response} <= {finishes, 1'b0, `REQUEST};
      end else if (waited == PATIENCE) begin
        if (AWVALID) `FAIL("hang: waiting on AXI-Lite AW: AWREADY stays low")
        else if (WVALID) `FAIL("hang: waiting on AXI-Lite W: WREADY stays low")
        else if (ARVALID) `FAIL("hang: waiting on AXI-Lite AR: ARREADY stays low")
        else if (writing) `FAIL("hang: waiting on AXI-Lite B: BVALID never rises")
        else `FAIL("hang: waiting on AXI-Lite R: RVALID never rises")
      end
    end else if (`REQUEST != response) begin
      {poll_mask, data, address, strobes, withholds, twice, finishes, starts, writes} = command[105:1];
      {writing, owes_address, owes_data, reading, waited} = {{3{writes}}, !writes, 16'd0};
      {always_read, owes_second, awaits_two} = {~32'd0, twice, twice};
      offer;
      if (reading) {ARVALID, ARADDR} <= {1'b1, address};
      {starting, finish} <= {starts, 1'b0};
    end else if (finish) finish <= 0;
endmodule
