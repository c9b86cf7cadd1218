"""Vendors' columns and units, as data. Names are folded: lower case, with no spaces, marks or unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_SYMBOL = "symbol tscode windcode stkcd ticker code stockcode orderbookid 股票代码 证券代码 代码"
_DATE = "date tradedate tradingdate trddt datetime timestamp day time 交易日期 日期 时间"
_CLOSE = "close closeprice closingprice clsprc closelast 收盘价 收盘"
_SHARES = "shares totalshares totalshare sharesoutstanding 总股本"
_FLOAT_SHARES = "floatshares floatshare a股流通股本 流通股本"
_ANNOUNCED = (
    "announced announcedate announcementdate fanndate anndate pubdate noticedate releasedate "
    "公告日期 发布日期"
)
_PERIOD_END = "periodend enddate statdate reportdate accper period 报告期 截止日期"

# For each table, its columns and the names that files give them, the most trusted first.
PRICES = {
    "date": _DATE,
    "symbol": _SYMBOL,
    "name": "name stockname codename 股票名称 证券名称 证券简称 股票简称 名称 简称",
    "open": "open openprice opnprc 开盘价 开盘",
    "high": "high highprice hiprc 最高价 最高",
    "low": "low lowprice loprc 最低价 最低",
    "close": f"{_CLOSE} price pxlast last",
    "adj_close": "adjclose adjustedclose closeadj adjprcwd "
    "收盘价后复权 收盘价前复权 后复权价 前复权价 复权收盘价",
    "prev_close": "prevclose preclose previousclose precloseprice 前收盘价 前收盘 昨收价 昨收",
    "volume": "volume vol dnshrtrd 成交量",
    "amount": "amount amt money dnvaltrd 成交额 成交金额",
    "shares": _SHARES,
    "float_shares": _FLOAT_SHARES,
    "market_cap": "marketcap mktcap totalmv dsmvtll 总市值",
    "float_cap": "floatcap circmv dsmvosd a股流通市值 流通市值",
    "adj_factor": "adjfactor 复权因子",
    "total_return": "dretwd",
    "dividend": "dividend dividends divcash exdividend",
    "split": "split splitratio splitfactor splitcoefficient stocksplits",
    "adjust_flag": "adjustflag",
    "trading": "tradestatus",
}
SHARE_COUNTS = {"symbol": _SYMBOL, "date": _DATE, "shares": _SHARES, "float_shares": _FLOAT_SHARES}
SPLITS = {"symbol": _SYMBOL, "date": f"exdate {_DATE}", "ratio": f"ratio {PRICES['split']}"}
LEVELS = {
    "strategy": f"strategy {_SYMBOL} indexcode indexcd 指数代码",
    "date": _DATE,
    "level": f"level {_CLOSE} clsindex 收盘点位 nav 净值 adjclose value price",
    "returns": "returns",
}
MEMBERS = {
    "symbol": f"concode 成分券代码 品种代码 {_SYMBOL}",
    "start": "start startdate indate from added 纳入日期",
    "end": "end enddate outdate to removed 剔除日期",
    "date": f"{_DATE} updatedate",
}
STATEMENTS = {
    "symbol": _SYMBOL,
    "period_end": _PERIOD_END,
    "announced": _ANNOUNCED,
    "revenue": "revenue 营业收入 营业总收入",
    "cost_of_revenue": "costofrevenue opercost 营业成本",
    "selling_expense": "sellingexpense sellexp 销售费用",
    "admin_expense": "adminexpense adminexp 管理费用",
    "finance_expense": "financeexpense finexp 财务费用",
    "operating_profit": "operatingprofit operateprofit 营业利润",
    "pretax_profit": "pretaxprofit totalprofit 利润总额",
    "net_profit": "netprofit nincomeattrp 归母净利润 归属于母公司所有者的净利润 netincome 净利润",
    "recurring_net_profit": "recurringnetprofit profitdedt 扣非净利润",
    "operating_cash_flow": "operatingcashflow ncashflowact 经营活动产生的现金流量净额",
    "total_assets": "totalassets 资产总计 总资产",
    "total_liabilities": "totalliabilities totalliab 负债合计 总负债",
    "equity": "equity totalhldreqyexcminint 归属于母公司所有者权益合计",
    "current_assets": "currentassets totalcurassets 流动资产合计",
    "current_liabilities": "currentliabilities totalcurliab 流动负债合计",
    "cash": "cash moneycap 货币资金",
    "receivables": "receivables accountsreceiv 应收账款",
    "inventory": "inventory inventories 存货",
    "fixed_assets": "fixedassets fixassets 固定资产",
    "short_loans": "shortloans stborr 短期借款",
    "long_loans": "longloans ltborr 长期借款",
    "retained_earnings": "retainedearnings undistrporfit 未分配利润",
    "fiscal_year_end": "fiscalyearend",
}
MACRO = {
    "series": "series indicator 指标 指标名称",
    "period_end": f"{_PERIOD_END} month quarter 月份 季度",
    "announced": _ANNOUNCED,
    "value": "value 数值 今值",
}
FORECASTS = {
    "symbol": _SYMBOL,
    "announced": f"{_ANNOUNCED} 报告日期",
    "fiscal_year": "fiscalyear year 预测年度",
    "eps": "eps 每股收益",
    "target_price": "targetprice 目标价",
    "rating": "rating 评级",
}
DELISTINGS = {
    "symbol": _SYMBOL,
    "last_trading_day": "lasttradingday lasttradedate 最后交易日 delistdate 退市日期 终止上市日期 date",
}
EXPOSURE = {"date": _DATE, "exposure": "exposure 仓位"}
HOLDINGS = {"strategy": "strategy", "date": _DATE, "symbol": _SYMBOL, "weight": "weight 权重"}
PANEL = {"date": "date tradedate 交易日期 日期", "symbol": _SYMBOL}
# What is held, and not what can be sold today (可用余额).
POSITIONS = {
    "symbol": _SYMBOL,
    "shares": "shares quantity qty position "
    "当前持仓 持仓数量 实际数量 证券数量 股票余额 股份余额 证券余额 持股数量 数量",
}

TEXTS = frozenset(("symbol", "strategy", "name", "series", "returns"))
DATES = frozenset(("date", "start", "end", "period_end", "announced", "last_trading_day"))
COUNTS = frozenset(("shares", "float_shares", "volume"))


@dataclass(frozen=True)
class Vendor:
    """What a layout means, beyond its names."""

    name: str
    marks: str = ""  # folded names that are all in its header
    file_name: str = ""  # or a pattern for its files' names, whose first group is the symbol
    units: Mapping[str, float] = field(default_factory=dict)  # by folded name
    chinese: bool = False  # a bare code is a Chinese stock's
    adjusted: bool = False  # the close is adjusted, unless an adjusted close stands beside it
    split_adjusted: bool = False  # every price is already divided by the later splits that the file lists
    caps_as_traded: bool = False  # prices may be adjusted, but cap / shares is the close as traded


_TUSHARE_UNITS = {"vol": 100, "amount": 1e3} | dict.fromkeys(
    ("totalshare", "floatshare", "totalmv", "circmv"), 1e4
)
# The first that fits is taken.
VENDORS = (
    Vendor("tushare", "tscode tradedate", units=_TUSHARE_UNITS, chinese=True),
    Vendor("CSMAR", "stkcd", units={"dsmvosd": 1e3, "dsmvtll": 1e3}, chinese=True),
    Vendor("CSMAR", "indexcd", chinese=True),
    Vendor("Wind", "代码 简称 日期", chinese=True, caps_as_traded=True),
    Vendor("NetEase", "股票代码 名称 前收盘", chinese=True),
    Vendor("akshare", "日期 收盘 成交量 振幅", units={"成交量": 100}, chinese=True),
    Vendor("baostock", "code adjustflag", chinese=True),
    Vendor("yfinance", "dividends stocksplits", adjusted=True, split_adjusted=True),
    Vendor("Stooq", "ticker per openint", adjusted=True),
    Vendor("Stooq", file_name=r"([a-z0-9-]+)_us_d", adjusted=True),
    Vendor("Stooq", file_name=r"([a-z0-9-]+_(?:uk|de|jp|hk|hu))_d", adjusted=True),
)
CHINESE = Vendor("Chinese", chinese=True)
PLAIN = Vendor("plain")
