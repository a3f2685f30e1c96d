package com.example.shop.login;

public record User(String phone, String nickname) {}
